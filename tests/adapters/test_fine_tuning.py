"""With our collator, a model has the loss on packed rows that it has on the examples alone."""

import runpy
import sys
from importlib.util import find_spec
from itertools import pairwise

import datasets
import numpy as np
import pytest
from support.chats import model_folder
from support.material import ROOT, missing

import streamtok

RANDOM = np.random.default_rng(0)
IDS = [RANDOM.integers(1, 256, length).tolist() for length in (9, 4, 6, 7, 12, 3, 5, 8, 4)]
LABELS = [[-100, -100, *ids[2:]] for ids in IDS]
EXAMPLES = datasets.Dataset.from_dict({"input_ids": IDS, "labels": LABELS})
MASKED = EXAMPLES.remove_columns("labels").add_column(
    "completion_mask", [[int(label != -100) for label in row] for row in LABELS]
)


@pytest.fixture(autouse=True)
def trl(tmp_path, monkeypatch):
    if not find_spec("trl"):
        missing("trl")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CI", "true")  # so that trl sends no telemetry


@pytest.fixture
def folder(tmp_path):
    # Short, since a token is a byte here, and a row of the example should hold two conversations.
    content = "{{ m.content | replace('Capital of ', '') | replace('Be brief', '') }}"
    template = "{% for m in messages %}{{ m.role[0] }}" + content + "<|im_end|>{% endfor %}"
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<|im_end|>"}
    return model_folder(tmp_path / "model", chat_template=template, **config)


def tiny_model(attention="sdpa"):
    """Its weights are large, so that a document which saw another would have another loss."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    options = {"initializer_range": 1.0, "attn_implementation": attention}
    return LlamaForCausalLM(LlamaConfig(vocab_size=300, num_hidden_layers=1, **sizes, **options))


def loss_alone(model, ids=IDS, labels=LABELS):
    """The mean over all learned tokens, of examples that are each run by itself."""
    import torch

    pairs = [(torch.tensor([a]), torch.tensor([b])) for a, b in zip(ids, labels, strict=True)]
    pairs = [(a, b) for a, b in pairs if a.numel() > 1]
    losses = [model(a, labels=b).loss.item() for a, b in pairs]
    weights = [int((b[0, 1:] != -100).sum()) for _, b in pairs]
    return pytest.approx(np.average(losses, weights=weights), rel=1e-5)


def packed(examples=EXAMPLES):
    rows = examples.map(streamtok.packer(16), batched=True, remove_columns=examples.column_names)
    assert len(rows) == 4
    return rows


def first_loss(name, model, folder, rows, batch_size, per_step=4):
    """The loss of one step over `per_step` rows."""
    import transformers
    import trl

    trainer, config = {
        "Trainer": (transformers.Trainer, transformers.TrainingArguments),
        "SFTTrainer": (trl.SFTTrainer, trl.SFTConfig),
    }[name]
    arguments = config(
        "out",
        max_steps=1,
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=-(-per_step // batch_size),
        **{"use_cpu": True, "bf16": False, "save_strategy": "no", "report_to": "none"},
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    parts = {"processing_class": tokenizer, "data_collator": streamtok.collator()}
    return trainer(model, arguments, train_dataset=rows, **parts).train().training_loss


@pytest.mark.parametrize("name", ["Trainer", "SFTTrainer"])
@pytest.mark.parametrize(("examples", "batch_size"), [(EXAMPLES, 1), (EXAMPLES, 4), (MASKED, 4)])
def test_packed_rows_in_a_trainer(folder, name, examples, batch_size):
    wanted = loss_alone(model := tiny_model())
    assert first_loss(name, model, folder, packed(examples), batch_size) == wanted


@pytest.mark.parametrize("name", ["Trainer", "SFTTrainer"])
def test_unpacked_rows_in_a_trainer(folder, name):
    wanted = loss_alone(model := tiny_model())
    assert first_loss(name, model, folder, EXAMPLES, 4, len(EXAMPLES)) == wanted


def test_windows_in_a_trainer(folder, tmp_path):
    (tmp_path / "in.txt").write_text("One fish.\nTwo.\nA red fish and a blue one.\nOld and new.\n")
    streamtok.encode_files("in.txt", "tokens", tokenizer=folder, eos="<|im_end|>", workers=1)
    windows = streamtok.windows("tokens", 12)
    pieces = [
        piece.tolist()
        for window in windows
        for piece in np.split(window["input_ids"], np.cumsum(window["seq_lengths"])[:-1])
    ]
    assert len(pieces) > len(windows) == 4
    wanted = loss_alone(model := tiny_model(), pieces, pieces)
    assert first_loss("Trainer", model, folder, windows, 4) == wanted


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_packed_rows_in_a_loop_of_ones_own(attention):
    model, batch = tiny_model(attention), streamtok.collator()(packed().to_list())
    assert model.config.use_cache
    assert model(**batch).loss.item() == loss_alone(model)
    assert model(batch["input_ids"], labels=batch["labels"]).loss.item() != loss_alone(model)


@pytest.mark.parametrize("streamed", [False, True])
def test_flash_attention_is_told_the_borders(folder, monkeypatch, streamed):
    """Its kernel needs a GPU. `transformers` here calls a stand-in with the same arguments."""
    import torch
    from transformers import modeling_flash_attention_utils as flash

    def varlen(q, k, v, cu_seqlens_q, cu_seqlens_k):
        parts = [
            torch.nn.functional.scaled_dot_product_attention(
                *(each[start:end].transpose(0, 1) for each in (q, k, v)), is_causal=True
            )
            for start, end in pairwise(cu_seqlens_q.tolist())
        ]
        return torch.cat(parts, 1).transpose(0, 1).contiguous()

    kernels = (None, varlen, None, None, None), (lambda **_: {}, None)
    monkeypatch.setattr(flash, "lazy_import_flash_attention", lambda *_: kernels)
    monkeypatch.setattr(flash, "fa_peft_integration_check", lambda q, k, v, _: (q, k, v))
    wanted = loss_alone(model := tiny_model())
    model.config._attn_implementation = "flash_attention_2"
    rows = packed().to_iterable_dataset() if streamed else packed()
    assert first_loss("Trainer", model, folder, rows, 4) == wanted


def test_the_example_trains(folder, monkeypatch):
    tiny_model().save_pretrained(folder)
    monkeypatch.setattr(sys, "argv", ["example", str(folder)])
    made = runpy.run_path(str(ROOT / "examples" / "fine_tune_on_chats.py"))
    assert len(made["losses"]) == 3
    assert len(made["packed"][0]["seq_lengths"]) == 2
