"""`streamtok.accelerate`, which runs a `transformers` tokenizer on our engine."""

from typing import TypeVar

from ...errors import warn

T = TypeVar("T")


def accelerate(tokenizer: T) -> T:
    """Make a fast tokenizer of `transformers` encode on streamtok's engine, and return it.

        tokenizer = streamtok.accelerate(AutoTokenizer.from_pretrained("openai-community/gpt2"))

    Its answers stay the same, and so does its `backend_tokenizer`. Copies and pickles of it are
    accelerated too.
    """
    if not callable(getattr(getattr(tokenizer, "_tokenizer", None), "to_str", None)):
        raise TypeError(
            f"accelerate takes a fast tokenizer of transformers, not {type(tokenizer).__name__}"
        )
    from .subclass import switch_class

    if reason := switch_class(tokenizer):
        warn(f"the tokenizer is left as it is, and is no faster: {reason}")
    return tokenizer
