"""`streamtok.accelerate`."""

from typing import TypeVar

from .backend import Backend

T = TypeVar("T")


def accelerate(tokenizer: T) -> T:
    """Put a fast tokenizer of `transformers` on streamtok's engine, and return the same object.

        tokenizer = streamtok.accelerate(AutoTokenizer.from_pretrained("openai-community/gpt2"))

    Its answers stay the same. Copies and pickles of it are accelerated too.
    """
    backend = getattr(tokenizer, "_tokenizer", None)
    if not isinstance(backend, Backend):
        if not callable(getattr(backend, "to_str", None)):
            raise TypeError(
                f"accelerate takes a fast tokenizer of transformers, not {type(tokenizer).__name__}"
            )
        vars(tokenizer)["_tokenizer"] = Backend(backend)
    return tokenizer
