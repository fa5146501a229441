"""A tokenizer, a template and messages for tests of chats."""

import json
from functools import cache
from itertools import groupby

import streamtok
from streamtok import decoders, models, pre_tokenizers

SPECIALS = ["<s>", "<|im_start|>", "<|im_end|>", "<|user|>", "<|observation|>", "<|tool_response>"]
CHATML = (
    "{% if tools %}{{ tools | tojson }}{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}<|im_end|>"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@cache
def byte_tokenizer():
    """A token for each byte, so that a mask shows its span exactly."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = streamtok.Tokenizer(models.BPE({c: id for id, c in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIALS)
    return tokenizer


def model_folder(folder, **config):
    folder.mkdir(exist_ok=True)
    byte_tokenizer().save(str(folder / "tokenizer.json"))
    config = {"eos_token": "<|im_end|>", "chat_template": CHATML} | config
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def calling(content="", **arguments):
    call = {
        "type": "function",
        "id": "abcdefghi",
        "function": {"name": "f", "arguments": arguments},
    }
    return assistant(content, tool_calls=[call])


def learned(labels, tokenizer=None):
    """The text of each run of labels."""
    decode = (tokenizer or byte_tokenizer()).decode
    runs = groupby(labels, lambda label: label != -100)
    return [decode(list(run), skip_special_tokens=False) for is_learned, run in runs if is_learned]
