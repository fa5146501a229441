"""Conversations of many shapes, and what `transformers` makes of them.

Every part has a word of its own, whose first letter tells whose it is: Answer, Reasoning and Value
(of an argument) are the assistant's; Question, System, Tool result, Function (offered, not called)
and Unwanted (an answer that is not to be learned) are not.
"""

import json
import re
from itertools import product

from support.chats import assistant, user

WORD = re.compile(r"[ARVQSTFU]z\d")
OWN = "ARV"
PARAMETERS = {
    "type": "object",
    "properties": {"port": {"type": "string", "description": "A port."}},
    "required": ["port"],
}
TOOLS = [
    {"type": "function", "function": {"name": n, "description": "Reads.", "parameters": PARAMETERS}}
    for n in ("tides", "Fz1")
]


def call(*numbers, content=None, as_text=True, **more):
    """A message of OpenAI's, with a call for each number."""
    arguments = [{"port": f"Vz{number}", "days": number} for number in numbers]
    calls = [
        {
            "id": f"call0000{number}",
            "type": "function",
            "function": {"name": "tides", "arguments": json.dumps(each) if as_text else each},
        }
        for number, each in zip(numbers, arguments, strict=True)
    ]
    return assistant(content, tool_calls=calls, **more)


def result(number):
    identity = {"tool_call_id": f"call0000{number}", "name": "tides"}
    return {"role": "tool", "content": f"Tz{number}", **identity}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def thinking(number):
    return assistant(f"Az{number}", reasoning_content=f"Rz{number}")


def tagged(number):
    return assistant(f"<think>\nRz{number}\n</think>\n\nAz{number}")


Q1, Q2, Q3 = (user(f"Qz{number}") for number in (1, 2, 3))
A1, A2, A3 = (assistant(f"Az{number}") for number in (1, 2, 3))
SYSTEM = {"role": "system", "content": "Sz1"}
SHAPES = {
    "one exchange": [Q1, A1],
    "three exchanges": [Q1, A1, Q2, A2, Q3, A3],
    "system prompt": [SYSTEM, Q1, A1, Q2, A2],
    "developer prompt": [SYSTEM | {"role": "developer"}, Q1, A1],
    "greeting": [A1, Q1, A2],
    "system prompt and greeting": [SYSTEM, A1, Q1, A2],
    "question at the end": [Q1, A1, Q2],
    "two questions in a row": [Q1, Q2, A1],
    "two answers in a row": [Q1, A1, A2],
    "white space and quotes": [user(' Qz1 "é"\n'), assistant('\nAz1 "é"\\ \n'), Q2, A2],
    "weight": [Q1, assistant("Uz1", weight=0), Q2, A2 | {"weight": 1}],
    "last answer not trained": [Q1, A1, Q2, assistant("Uz1", train=False)],
    "text parts": [
        SYSTEM | {"content": parts("Sz1", "Sz2")},
        user(parts("Qz1", "Qz2")),
        assistant(parts("Az1", "Az2")),
    ],
    "other names of roles": [Q1 | {"role": "human"}, A1 | {"role": "gpt", "tool_calls": []}],
    "reasoning": [Q1, thinking(1)],
    "reasoning in each turn": [Q1, thinking(1), Q2, thinking(2), Q3, thinking(3)],
    "reasoning in tags": [Q1, tagged(1), Q2, tagged(2)],
    "tools, unused": [Q1, A1],
    "tools and system prompt": [SYSTEM, Q1, call(1), result(1), A1],
    "call": [Q1, call(1), result(1), A1],
    "call with an object": [Q1, call(1, content="", as_text=False), result(1), A1],
    "call at the end": [Q1, call(1)],
    "call with words": [Q1, call(1, content="Az1"), result(1), A2],
    "call not trained": [
        Q1,
        json.loads(json.dumps(call(1, weight=0)).replace("Vz", "Uz")),
        result(1),
        A1,
    ],
    "result in parts": [Q1, call(1), result(1) | {"content": parts("Tz1")}, A1],
    "parallel calls": [Q1, call(1, 2), result(1), result(2), A1],
    "two rounds of calls": [Q1, call(1), result(1), call(2), result(2), A1],
    "calls for two questions": [Q1, call(1), result(1), A1, Q2, call(2), result(2), A2],
    "agent that reasons": [
        *(Q1, call(1, reasoning_content="Rz1"), result(1), thinking(2)),
        *(Q2, call(3, reasoning_content="Rz3"), result(3), thinking(4)),
    ],
}


def tools_of(shape):
    return TOOLS if shape.startswith("tools") else None


def forms_of(chat):
    """Yield the conversation in each form that some template takes, without asking which."""
    choices = (
        (str, dict),
        ("", "missing", None),
        (str, list, "one part"),
        ("given", "key", "tags"),
        (0, 1),
    )
    seen = []
    for form in product(*choices):
        messages = [_in_form(message, *form) for message in chat]
        if messages not in seen:
            seen.append(messages)
            yield messages


def _in_form(given, arguments, empty, content, reasoning, as_system):
    message = json.loads(json.dumps(given))
    roles = {"human": "user", "gpt": "assistant"} | ({"developer": "system"} if as_system else {})
    message["role"] = roles.get(message["role"], message["role"])
    if not message.get("tool_calls"):
        message.pop("tool_calls", None)
    for each in message.get("tool_calls", ()):
        value = each["function"]["arguments"]
        value = json.loads(value) if isinstance(value, str) else value
        each["function"]["arguments"] = json.dumps(value) if arguments is str else value
    text = message["content"]
    if reasoning == "tags" and "reasoning_content" in message:
        text = f"<think>\n{message.pop('reasoning_content')}\n</think>\n\n{text or ''}"
    if reasoning == "key" and "</think>" in str(text):
        _, message["reasoning_content"], _, _, text = text.split("\n")
    if not text and empty != "":
        del message["content"]
        return message if empty else message | {"content": None}
    text = text or ""
    if isinstance(text, list):
        if content is list:
            return message
        text = "".join(part["text"] for part in text)
    return message | {"content": text if content is str else parts(text)}
