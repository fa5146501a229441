"""URLs keep their host and account, and lose their secrets."""

import os
import pickle
import subprocess
import sys
import threading
import traceback
import weakref
import zipfile

import fsspec
import pytest
from fsspec.utils import infer_storage_options
from support.jobs import encode, stored_texts
from support.material import ROOT

from streamtok import StreamtokError
from streamtok.storage import sessions
from streamtok.storage.access import Access, current_access, parse_storage_options
from streamtok.storage.addresses import Address, locate
from streamtok.storage.failures import storage_errors
from streamtok.storage.folder import Folder
from streamtok.storage.redacting import clean


class Containers(fsspec.AbstractFileSystem):
    """As on Azure, the user's place holds the first part of the path."""

    protocol = "containers"

    @classmethod
    def _strip_protocol(cls, path):
        parts = infer_storage_options(path)
        return parts["username"] + parts["path"]


fsspec.register_implementation("containers", Containers, clobber=True)


@pytest.mark.parametrize(
    ("folder", "file"),
    [
        ("ftp://ann:hunter2@host:2121/in", "ftp://ann@host:2121/in/a"),
        ("ftp://host", "ftp://host/a"),
        ("hdfs://node:8020/in/", "hdfs://node:8020/in/a"),
        ("containers://box@account.example/in", "containers://box@account.example/in/a"),
        ("simplecache::ftp://host/in", "simplecache::ftp://host/in/a"),
        ("zip://in::ftp://ann:hunter2@host/all.zip", "zip://in/a::ftp://ann@host/all.zip"),
        ("hf://datasets/ann/set@v1/in", "hf://datasets/ann/set@v1/in/a"),
        ("memory://in", "memory:///in/a"),
    ],
)
def test_a_file_in_a_folder_keeps_its_host(folder, file):
    address = Address(folder)
    assert address.url(f"{address.path.rstrip('/')}/a") == file


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://ann:p@ss@host/a@b.txt", "https://host/a@b.txt"),
        ("https://token@host/a", "https://host/a"),
        ("https://h/a?X-Amz-Date=1&versionId=7&X-Amz-Signature=f", "https://h/a"),
        ("https://h/a?sv=2024&se=2030&sp=r&sig=f%2B", "https://h/a"),
        ("https://h/a?Expires=1&Signature=f&Key-Pair-Id=k", "https://h/a"),
        ("https://h/get?author=ann&id=3&api_key=f", "https://h/get"),
        ("https://h?to=ann@b", "https://h"),
        ("https://ann:p?ss@h:1/a?b", "https://h:1/a"),
        ("zip://a?.txt::https://h/a.zip?b::c", "zip://a?.txt::https://h/a.zip"),
        ("s3://bucket/a?versionId=7", "s3://bucket/a"),
        ("s3://bucket/part-?.txt", "s3://bucket/part-?.txt"),
        ("github://ann:repo@main/a", "github://ann:repo@main/a"),
        ("/local/a?token=1", "/local/a?token=1"),
    ],
)
def test_the_clean_form(url, expected):
    assert clean(url) == expected


@pytest.mark.parametrize(
    ("named", "url", "revealed"),
    [
        ("ftp://ann:pw@host/in", "ftp://ann@host/in/b/a", "ftp://ann:pw@host/in/b/a"),
        (
            "ftp://ann:pw@host/in/p-?.txt",
            "ftp://ann@host/in/p-1.txt",
            "ftp://ann:pw@host/in/p-1.txt",
        ),
        ("https://host/in/*.txt?sig=f", "https://host/in/a.txt", "https://host/in/a.txt?sig=f"),
        ("https://host/a?sig=f&id=1", "https://host/a", "https://host/a?sig=f&id=1"),
        ("https://ann:pw@host/in", "https://host/inner/a", "https://host/inner/a"),
        ("https://ann:pw@host", "https://host.example/a", "https://host.example/a"),
    ],
)
def test_secrets_go_only_below_the_address_that_had_them(named, url, revealed):
    assert pickle.loads(pickle.dumps(Access().knowing([named], None))).revealed(url) == revealed


def test_flags_become_options():
    flags = ["anon=True", "port=21", "password=007", "key=1e5", "s3.config.tries=2", 'a={"b": 1}']
    assert parse_storage_options([*flags, "url=http://h/?a=b"]) == {
        **{"anon": True, "port": 21, "password": "007", "key": "1e5", "a": {"b": 1}},
        **{"s3": {"config": {"tries": 2}}, "url": "http://h/?a=b"},
    }
    for flags in (["hunter2"], ["a=hunter2", "a.b=1"]):
        with pytest.raises(StreamtokError, match="KEY=VALUE") as caught:
            parse_storage_options(flags)
        assert "hunter2" not in str(caught.value)


def test_options_reach_the_file_system_that_they_are_for():
    options = {"account": "ann", "containers": {"region": "north"}, "ftp": {"port": 1}}
    with Access(options).applied():
        fs, _ = locate("containers://box@account.example/in")
        assert fs.storage_options == {"account": "ann", "region": "north"}
        assert locate("http://127.0.0.1/a")[0].storage_options == {}


def test_a_thread_without_our_context_has_the_access():
    found = []
    with (access := Access({"anon": True})).applied():
        thread = threading.Thread(target=lambda: found.append(current_access()))
        thread.start()
        thread.join()
    assert (found, current_access()) == ([access], Access())


def test_credentials_go_to_other_machines(monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "made-up")
    monkeypatch.setenv("AWS_PROFILE", "only-here")
    access = Access().with_environment()
    assert "AWS_PROFILE" not in access.environment and "made-up" not in repr(access)
    monkeypatch.delenv("AWS_SESSION_TOKEN")
    with access.applied():
        assert Access().with_environment().environment["AWS_SESSION_TOKEN"] == "made-up"


def test_no_secret_is_in_a_message_or_its_traceback():
    secrets = ["hunter2", "in-an-option", "after-a-redirect"]
    access = Access({"headers": {"a": secrets[1]}}).knowing(f"ftp://ann:{secrets[0]}@host/in")
    with pytest.raises(StreamtokError) as caught, access.applied(), storage_errors("read", "Go"):
        raise OSError("refused {} and {} at https://cdn/a?Signature={}".format(*secrets))
    told = "".join(traceback.format_exception(caught.value))
    assert "refused *** and *** at https://cdn/a" in told
    assert not any(secret in told for secret in secrets)


@pytest.mark.parametrize("url", ["hf://datasets/ann/set", "https://host/out", "zip://out::a.zip"])
def test_an_unfit_output_is_refused(url):
    with pytest.raises(StreamtokError, match="write to a local folder or a bucket"):
        Folder.at(url).check_writable()


def test_chained_urls(data, tmp_path):
    with zipfile.ZipFile(data / "all.zip", "w") as archive:
        archive.writestr("in/a.txt", "one\ntwo\n")
    fsspec.filesystem("memory").pipe_file(f"/{tmp_path.name}/a.txt", b"one\ntwo\n")
    chains = [f"zip://**/*.txt::{data}/all.zip", f"simplecache::memory://{tmp_path.name}"]
    for number, chain in enumerate(chains):
        encode(chain, f"simplecache::file://{tmp_path}/{number}")
        assert stored_texts(tmp_path / str(number)) == ["one", "two"]


def test_a_stale_cache_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "simplecache", {"cache_storage": str(tmp_path / "c")})
    url = f"simplecache::memory://{tmp_path.name}/a.txt"
    fsspec.filesystem("memory").pipe_file(f"/{tmp_path.name}/a.txt", b"one and more")
    encode(url, tmp_path / "first")
    fsspec.filesystem("memory").pipe_file(f"/{tmp_path.name}/a.txt", b"two")
    with pytest.raises(StreamtokError, match="empty the cache"):
        encode(url, tmp_path / "second")


def test_local_files_need_no_fsspec(data):
    (data / "a.txt").write_text("one")
    script = """if True:
        import sys
        from streamtok.corpus import opening
        from streamtok.corpus.finding import find
        from streamtok.storage.folder import Folder

        pattern, options = sys.argv[1] + "/*", find.FindOptions()
        [file] = find.find_files(pattern, options, lambda url: False, None).files
        with opening.open_bytes(file) as stream:
            Folder.at(sys.argv[1]).write("b", stream.read(), ".")
        opening.check_unchanged(file)
        sys.exit("fsspec" in sys.modules)
    """
    subprocess.run([sys.executable, "-c", script, data], cwd=ROOT, check=True)
    assert (data / "b").read_text() == "one"


def test_the_users_file_systems_are_found_in_fsspecs_cache():
    assert fsspec.filesystem("containers", owner="user") in sessions._cached_file_systems()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_our_file_systems_outlive_a_fork_without_that_cache(monkeypatch):
    monkeypatch.setattr(sessions, "_cached_file_systems", list)
    opened = weakref.ref(locate("containers://box@account/a", owner="streamtok")[0])
    if not (child := os.fork()):
        Containers.clear_instance_cache()
        os._exit(opened() is None)
    assert os.waitpid(child, 0)[1] == 0
