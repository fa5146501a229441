"""The pipeline of a tokenizer that is trained with no starting point."""

from .. import decoders, pre_tokenizers, processors
from ..models import BPE
from ..text.pattern import Regex
from ..tokenizer import Tokenizer

# Marks stay with their letters, which Indic scripts need, and numbers go in threes.
_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def default_tokenizer() -> Tokenizer:
    """Return the untrained byte-level BPE tokenizer that training starts from by default."""
    tokenizer = Tokenizer(BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_PATTERN), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, trim_offsets=False, use_regex=False),
        ]
    )
    tokenizer.post_processor = processors.ByteLevel(add_prefix_space=False, trim_offsets=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer
