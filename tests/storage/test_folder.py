"""Folders, new files and locks."""

import errno
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from streamtok.errors import JobError
from streamtok.storage import locks, upload
from streamtok.storage.folder import Folder, NewFile


@pytest.fixture(params=["local", "memory"])
def folder(request, tmp_path):
    folder = Folder.at(tmp_path if request.param == "local" else f"memory://{tmp_path}")
    folder.make("scratch")
    return folder


@pytest.mark.parametrize("size", [0, 10, 4500])
def test_a_new_file_shows_only_when_committed(folder, size, monkeypatch):
    monkeypatch.setattr(upload, "_PART_BYTES", 1000)
    content = os.urandom(size)
    for name in ("kept", "dropped"):
        with NewFile(folder, name, "scratch") as file:
            file.write(content)
            file.close()
            assert not folder.exists(name)
            if name == "kept":
                file.commit()
    assert (folder.sizes(), folder.sizes("scratch")) == ({"kept": size}, {})
    assert folder.read_many(["kept", "dropped"]) == [content, None]
    assert folder.read_ranges(["kept"] * 2, [1, 8], [3, 99]) == [content[1:3], content[8:99]]
    assert folder.checksum("kept") == file.sha256


def test_the_first_to_create_a_file_wins(folder):
    for content in (b"first", b"second"):
        folder.create("a", content)
    assert (folder.read("a"), folder.sizes()) == (b"first", {"a": 5})
    for _ in range(2):
        folder.remove("a")
    assert folder.sizes() == folder.sizes("absent") == {}


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A lock's path on a file system without `flock`."""

    def flock(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    monkeypatch.setattr(locks, "_PATIENCE_SECONDS", 0)
    return str(tmp_path / "lock")


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("second", [False, True])
def test_without_flock_only_shared_locks_go_together(path, first, second):
    with ExitStack() as held, ExitStack() as expected:
        locks.lock(held, path, shared=first, busy="busy")
        if not (first and second):
            expected.enter_context(pytest.raises(JobError, match="busy"))
        locks.lock(held, path, shared=second, busy="busy")
    assert os.listdir(f"{path}.leases") == []


def test_without_flock_a_dead_run_holds_no_lock(path):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    os.mkdir(f"{path}.leases")
    far, near = (f"{path}.leases/sole@{host}@{ended.pid}@0" for host in ("far", os.uname()[1]))
    for lease in (far, near):
        open(lease, "w").close()
    with ExitStack() as held:
        with pytest.raises(JobError, match="for a minute"):
            locks.lock(held, path, busy="busy")
        os.utime(far, (1, 1))
        locks.lock(held, path, busy="busy")


def test_a_folder_holds_files_by_any_link(data, tmp_path):
    (tmp_path / "alias").symlink_to(data)
    (tmp_path / "link").symlink_to(data / "a")
    held = {"data/a": True, "alias/a": True, "link": True, "other": False, "data/sub/a": False}
    folder = Folder.at(tmp_path / "alias")
    assert {name: folder.holds(f"{tmp_path}/{name}") for name in held} == held
