"""Packed chats go into the usual trainers as they are."""

import runpy
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from support.chats import model_folder
from support.material import ROOT, missing


def test_the_example_trains(tmp_path, monkeypatch):
    if not find_spec("trl"):
        missing("trl")
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

    # Short, since a token is a byte here, and a row should hold two conversations.
    content = "{{ m.content | replace('Capital of ', '') | replace('Be brief', '') }}"
    template = "{% for m in messages %}{{ m.role[0] }}" + content + "<|im_end|>{% endfor %}"
    folder = model_folder(
        tmp_path / "model", chat_template=template, tokenizer_class="PreTrainedTokenizerFast"
    )
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=300, num_hidden_layers=1, use_cache=False, **sizes)
    model = LlamaForCausalLM(config)
    model.save_pretrained(folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CI", "true")  # so that trl sends no telemetry
    monkeypatch.setattr(sys, "argv", ["example", str(folder)])
    made = runpy.run_path(str(ROOT / "examples" / "fine_tune_on_chats.py"))
    assert len(made["losses"]) == 3

    # A packed row has the loss that its conversations have alone.
    row = made["packed"].select([0])
    assert len(row[0]["seq_lengths"]) == 2
    arguments = TrainingArguments("out", per_device_eval_batch_size=1, use_cpu=True, report_to=[])
    loss = Trainer(model, arguments).evaluate(row)["eval_loss"]
    ids, labels = (
        torch.tensor(row[0][name]).split(row[0]["seq_lengths"]) for name in ("input_ids", "labels")
    )
    alone = [model(a[None], labels=b[None]).loss.item() for a, b in zip(ids, labels, strict=True)]
    weights = [int((each != -100).sum()) for each in labels]
    assert loss == pytest.approx(np.average(alone, weights=weights), abs=1e-5)
