"""What `compare` measures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figures:
    """One tokenizer on one group. A ratio is None where it would divide by zero."""

    tokenizer: str
    group: str
    documents: int
    text_bytes: int
    words: int
    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float | None
    unknown_rate: float | None
    byte_fallback_rate: float | None
    vocab_size: int
    vocab_used: int
    vocab_used_share: float | None
    relative_tokens: float | None = None  # against the first tokenizer's, in the same group
    relative_cost: float | None = None  # against this tokenizer's cheapest group
