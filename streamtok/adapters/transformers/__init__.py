"""`streamtok.accelerate`."""

from typing import TypeVar

from ...errors.warning import warn
from .backend import Backend

T = TypeVar("T")


def accelerate(tokenizer: T) -> T:
    """Put a fast tokenizer of `transformers` on streamtok's engine, and return the same object.

        tokenizer = streamtok.accelerate(AutoTokenizer.from_pretrained("openai-community/gpt2"))

    Its answers stay the same. Copies and pickles of it are accelerated too.
    """
    original = getattr(tokenizer, "_tokenizer", None)
    if isinstance(original, Backend):
        return tokenizer
    if not callable(getattr(original, "to_str", None)):
        raise TypeError(
            f"accelerate takes a fast tokenizer of transformers, not {type(tokenizer).__name__}"
        )
    backend = Backend(original)
    if backend.engine == "kernel":
        vars(tokenizer)["_tokenizer"] = backend
    else:
        warn(
            f"the tokenizer is left as it is, since it would be slower: {backend._engine().reason}"
        )
    return tokenizer
