import json
import runpy
import shutil
import sys
from importlib.util import find_spec

import pytest
from support.material import FIXTURES, ROOT, missing, model_path

import streamtok
from streamtok import StreamtokError, Tokenizer
from streamtok.tokenizer.loaders.defaults import Defaults
from streamtok.tokenizer.loaders.hub import ModelFolder, Repository
from streamtok.training.saving.folder import StartSettings

CORPUS = FIXTURES / "corpus"
SAMPLE = FIXTURES / "sample-tokenizer.json"
QUIET = {"quiet": True, "workers": 1}


@pytest.fixture
def start(tmp_path):
    (folder := tmp_path / "start").mkdir()
    tokenizer = Tokenizer.from_file(SAMPLE)
    tokenizer.add_special_tokens(["<turn>"])
    tokenizer.save(folder / "tokenizer.json")
    id = tokenizer.token_to_id("<turn>")
    config = {
        "tokenizer_class": "GPT2Tokenizer",
        "eos_token": "<turn>",
        "eos_token_id": id,
        "model_max_length": 77,
        "added_tokens_decoder": {id: {"content": "<turn>", "special": True, "normalized": False}},
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    template = "{% for m in messages %}{{ m.content + eos_token }}{% endfor %}"
    (folder / "chat_template.jinja").write_text(template)
    return folder


@pytest.mark.parametrize("way", ["prune", "like", "extend", "object", "file"])
def test_auto_tokenizer_loads_the_folder(start, tmp_path, way):
    from transformers import AutoTokenizer

    options = {"output": f"{tmp_path}/new/", **QUIET}
    if way in ("like", "extend"):
        size = 400 if way == "like" else Tokenizer.from_file(SAMPLE).get_vocab_size() + 20
        new = streamtok.train(CORPUS, size, **{way: start}, **options)
    else:
        old = AutoTokenizer.from_pretrained(start) if way == "object" else start
        old = start / "tokenizer.json" if way == "file" else old
        new = streamtok.prune(old, CORPUS, 400, **options)
    loaded, id = AutoTokenizer.from_pretrained(tmp_path / "new"), new.token_to_id("<turn>")
    assert loaded.get_vocab() == new.get_vocab()
    assert (loaded.eos_token_id, loaded.model_max_length) == (id, 77)
    chat = loaded.apply_chat_template([{"role": "user", "content": "The tide"}], return_dict=False)
    assert chat == new.encode("The tide<turn>", add_special_tokens=False).ids
    config = json.loads((tmp_path / "new" / "tokenizer_config.json").read_text())
    assert config["added_tokens_decoder"][str(id)]["content"] == "<turn>"
    assert config.get("eos_token_id", id) == id


@pytest.mark.parametrize("named", ["", "tokenizer.json"])
def test_tokens_that_older_configs_write_as_dicts_load(start, tmp_path, named):
    from transformers import AutoTokenizer

    (start / "tokenizer_config.json").write_text('{"tokenizer_class": "CohereTokenizer"}')
    turn, mask = ({"content": text, "lstrip": False} for text in ("<turn>", "<mask>"))
    tokens = {"eos_token": turn, "mask_token": mask, "additional_special_tokens": [turn, mask]}
    (start / "special_tokens_map.json").write_text(json.dumps(tokens))
    new = streamtok.prune(start / named, CORPUS, 400, output=f"{tmp_path}/new/", **QUIET)
    loaded = AutoTokenizer.from_pretrained(tmp_path / "new")
    assert loaded.get_vocab() == new.get_vocab()
    assert (len(loaded), loaded.eos_token, loaded.padding_side) == (400, "<turn>", "left")
    # Only the folder's config adds this token, so the file alone has none.
    assert loaded.mask_token == (None if named else "<mask>")


def test_an_end_token_that_only_the_models_config_names_is_not_pruned(start):
    vocab = Tokenizer.from_file(SAMPLE).model.vocab
    last = max(vocab, key=vocab.get)
    (start / "tokenizer_config.json").write_text("{}")
    (start / "config.json").write_text(json.dumps({"eos_token_id": vocab[last]}))
    assert last in streamtok.prune(start, {"text": ["a"]}, 300, **QUIET).get_vocab()


@pytest.mark.parametrize("name", ["tokenizer.model", "additional_chat_templates/tools.jinja"])
def test_a_folder_with_files_of_another_tokenizer_is_refused(start, tmp_path, name):
    output = tmp_path / "new"
    for _ in range(2):
        streamtok.prune(start, CORPUS, 400, output=f"{output}/", **QUIET)
    with pytest.raises(StreamtokError, match=r"has chat_template\.jinja of another"):
        streamtok.train(CORPUS, 400, output=output, **QUIET)
    (output / name).parent.mkdir(exist_ok=True)
    (output / name).touch()
    with pytest.raises(StreamtokError, match=f"has {name} of another"):
        streamtok.prune(start, CORPUS, 400, output=output, **QUIET)


@pytest.mark.parametrize("is_listed", [True, False])
def test_named_templates_of_a_model_on_the_hub_are_copied(start, monkeypatch, is_listed):
    name = "additional_chat_templates/tools.jinja"
    (start / name).parent.mkdir()
    (start / name).write_text("tools")

    def list_files(model, revision):
        if not is_listed:
            raise OSError("offline")
        return [name, "README.md"]

    monkeypatch.setattr("huggingface_hub.list_repo_files", list_files)
    monkeypatch.setattr(
        Repository, "find", lambda self, file, **_: ModelFolder(str(start)).find(file)
    )
    assert StartSettings.of("owner/model", Defaults()).templates[name] == "tools"


@pytest.mark.parametrize("name", ["gpt2", "llama2"])
def test_the_old_ids_spell_each_new_one(name, tmp_path):
    old, path = Tokenizer.from_file(model_path(name)), tmp_path / "ids.json"
    size, rows = old.get_vocab_size(), {"text": ["ქართული ენა, 𐌰𐌱𐌲 zyxwort"] * 3}
    new = streamtok.train(rows, size + 30, extend=old, special_tokens=["<x>"], id_map=path, **QUIET)
    ids = json.loads(path.read_text())
    assert len(ids) == new.get_vocab_size() > size + 5
    assert ids[:size] == [[id] for id in range(size)]
    assert old.decode(ids[new.token_to_id("<x>")]) == "<x>"
    text = rows["text"][0]
    assert [each for id in new.encode(text).ids for each in ids[id]] == old.encode(text).ids


def test_the_starting_point_and_the_inputs_are_not_overwritten(start, tmp_path):
    file, text = start / "tokenizer.json", shutil.copy(CORPUS / "sayings.txt", tmp_path)
    before = file.read_bytes()
    for tokenizer, options in [
        (start, {"output": start}),
        (start, {"output": file}),
        (start, {"id_map": file}),
        (file, {"output": file}),
        (file, {"output": start}),
        (file, {"id_map": file}),
        (file, {"id_map": text}),
        (file, {"output": tmp_path / "a", "id_map": tmp_path / "a"}),
    ]:
        with pytest.raises(StreamtokError, match=r"choose another|elsewhere"):
            streamtok.prune(tokenizer, text, 400, **options, **QUIET)
    assert file.read_bytes() == before


@pytest.mark.parametrize("tied", [True, False])
def test_the_example_resizes_a_model(start, tmp_path, monkeypatch, tied):
    if not find_spec("torch"):
        missing("torch")
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    old = Tokenizer.from_file(start / "tokenizer.json")
    ids = dict.fromkeys(("bos_token_id", "eos_token_id"), old.token_to_id("<turn>"))
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 64}
    config = GPT2Config(vocab_size=old.get_vocab_size(), tie_word_embeddings=tied, **sizes, **ids)
    (model := GPT2LMHeadModel(config).eval()).save_pretrained(start)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", str(start)])
    runpy.run_path(str(ROOT / "examples" / "resize_embeddings.py"))

    new = Tokenizer.from_file("extended/tokenizer.json")
    resized = GPT2LMHeadModel.from_pretrained("extended")
    assert resized.generation_config.eos_token_id == new.token_to_id("<turn>")
    kept = [*Tokenizer.from_file("pruned/tokenizer.json").get_vocab()]
    before, after = ([*map(each.token_to_id, kept)] for each in (old, new))
    expected = model(torch.tensor([before[-9:]])).logits[..., before]
    assert torch.allclose(
        resized(torch.tensor([after[-9:]])).logits[..., after], expected, atol=1e-5
    )
