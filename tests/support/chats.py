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
TURN = "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>"
# It prints the reasoning of the turns after the last question only.
FORGETFUL = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.reasoning_content and 'user' not in messages[loop.index:] | map(attribute='role') %}"
    "<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}"
    "{% for call in m.tool_calls %}{{ call.function.name }}{{ call.function.arguments | tojson }}"
    "{% endfor %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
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


def encode(template, messages, tokenizer=None, beside=(), **options):
    """Encode one conversation, or a list of them. `beside` are other columns."""
    variables = {"eos_token": "<|im_end|>"} | options.pop("chat_template_kwargs", {})
    function = streamtok.chat_encoder(
        tokenizer or byte_tokenizer(),
        chat_template=template,
        chat_template_kwargs=variables,
        **{"fields": "input_ids,labels,text"} | options,
    )
    return function({"messages": messages, **dict(beside)})


def each(body):
    return "{% for m in messages %}" + body + "{% endfor %}"


def by_role(asking, answering):
    return each("{% if m.role == 'user' %}" + asking + "{% else %}" + answering + "{% endif %}")


def system(content):
    return {"role": "system", "content": content}


def result(content):
    return {"role": "tool", "content": content}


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
