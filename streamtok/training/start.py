"""Where a streaming trainer starts from, and how it makes a whole tokenizer of what it learns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .. import decoders, pre_tokenizers, processors
from ..engine.interface import TextStages
from ..engine.trace import byte_level_steps
from ..errors import InputError, warn
from ..models import BPE, Unigram, WordPiece
from ..models.base import BYTE_TOKENS
from ..text.byte_alphabet import BYTE_CHARS, as_byte_chars
from ..text.pattern import Regex
from ..text.stage.fields import unsigned
from ..tokenizer import Tokenizer
from ..tokenizer.added_token import AddedToken
from ..tokenizer.sources import as_tokenizer
from ..tokenizer.spec import Spec
from .algorithms.alphabet import Affixes
from .algorithms.base import Ban, Trainer, special_tokens_of
from .algorithms.bpe import BpeTrainer, WordPieceTrainer, bpe_like
from .algorithms.extension import extend_model
from .algorithms.merger import BYTES_PER_SYMBOL
from .algorithms.misreading import misread_tokens
from .algorithms.unigram import UnigramTrainer
from .algorithms.word_level import WordLevelTrainer
from .counting.corpus import WordCorpus
from .progress import Progress
from .renumbering import named_tokens, renumbered, tokenizer_of, unk_token_of
from .rules import Rules
from .superwords import check_start, has_too_many_words, phrase_splitter, words_of

# Marks stay with their letters, which Indic scripts need, and numbers go in threes.
_DEFAULT_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class Limits(NamedTuple):
    """The limits on a vocabulary to be learned, as in `BpeTrainer`'s options of these names."""

    vocab_size: int
    min_frequency: int = 0
    max_token_length: int | None = None
    limit_alphabet: int | None = None


@dataclass(frozen=True)
class StartingPoint:
    """The tokenizer that training starts from, and the recipe for its new vocabulary.

    The vocabulary is replaced or, if `extends`, made larger.
    """

    tokenizer: Tokenizer
    extends: bool
    rules: Rules = Rules()  # noqa: RUF009
    guards_affixes: bool = False  # learn no token that the decoder would take for an affixed one
    superwords: int | None = None

    @classmethod
    def of(
        cls,
        like: Any,
        extend: Any,
        special_tokens: Any,
        split_at: Any = None,
        superwords: int | None = None,
    ) -> StartingPoint:
        """Return the starting point: a copy of `like` or `extend`, or else the default tokenizer.

        Raises `InputError` for options that conflict, or that do not suit that tokenizer.
        """
        if like is not None and extend is not None:
            raise InputError(
                "`like` learns a new vocabulary and `extend` adds to an old one; give only one"
            )
        source = extend if like is None else like
        if source is None:
            tokenizer = _default_tokenizer()
            special_tokens = ["<|endoftext|>"] if special_tokens is None else special_tokens
        else:
            tokenizer = tokenizer_of(as_tokenizer(source)._spec)
        if special_tokens is not None:
            tokenizer.add_special_tokens(special_tokens_of(special_tokens))
        if extend is not None and not isinstance(tokenizer.model, BPE):
            raise InputError(
                "only a BPE tokenizer can be extended, and this one's model is "
                f"{type(tokenizer.model).__name__}; use `like` to learn a new vocabulary for it"
            )
        pipeline = tokenizer._pipeline()
        rules = Rules.inferred(pipeline) if split_at is None else Rules.named(split_at, pipeline)
        if superwords is not None:
            superwords = unsigned(superwords, "superwords")
            check_start(pipeline)
        guards = (
            like is not None and any(Affixes.of(pipeline.model)) and tokenizer.decoder is not None
        )
        return cls(tokenizer, extend is not None, rules, guards, superwords)

    def counting(self) -> TextStages:
        """Return the stages that split text for counting: into words, or phrases for superwords."""
        pipeline = self.tokenizer._pipeline()
        if self.superwords is not None:
            return replace(pipeline, pre_tokenizer=phrase_splitter(pipeline.pre_tokenizer))
        return self.rules.applied(pipeline)

    def check(self, limits: Limits) -> None:
        """Raise `InputError` for limits that cannot be met, before any text is counted."""
        for name, value in limits._asdict().items():
            if value is not None:
                unsigned(value, name)
        if self.extends:
            # Ids that have no token take rows of an embedding too.
            least = max(self.tokenizer.get_vocab().values(), default=-1) + 1
            cause = f"vocab_size is the new total, and the tokenizer already has {least:,} ids"
        else:
            least = len({*self._reserved(), *self._alphabet()})
            cause = f"the special tokens and the alphabet alone take {least:,} ids"
        if limits.vocab_size < max(least, 1):
            raise InputError(f"vocab_size {limits.vocab_size} is too small: {cause}; raise it")
        if self.superwords is not None and not least <= self.superwords < limits.vocab_size:
            raise InputError(
                "superwords is the number of ids before merges may join words: give at least "
                f"{least:,} and less than vocab_size, not {self.superwords:,}"
            )
        if self.extends and limits.limit_alphabet is not None:
            raise InputError("limit_alphabet does not apply to `extend`; leave it out")
        if limits.limit_alphabet is not None and limits.limit_alphabet < len(self._alphabet()):
            raise InputError(
                "a byte-level tokenizer needs all 256 bytes, or it loses text; "
                "leave out limit_alphabet"
            )
        if not self.extends:
            self._trainer(limits)

    def build(self, corpus: WordCorpus, limits: Limits, progress: Progress) -> Tokenizer:
        """Learn a vocabulary from the counted words, and return the finished tokenizer."""
        if self.superwords is None:
            return tokenizer_of(self._learn(corpus, limits, progress))
        splitter = self.tokenizer._spec.pre_tokenizer
        words = words_of(corpus, splitter)
        spec = self._learn(words, limits._replace(vocab_size=self.superwords), progress)
        assert isinstance(spec.model, BPE)
        # A look-up of whole pieces is of no use once they are phrases.
        model = bpe_like(spec.model, spec.model.vocab, spec.model.merges, ignore_merges=False)
        spec = replace(spec, model=model, pre_tokenizer=phrase_splitter(splitter))
        phrases, banned = corpus.sample(corpus.room(BYTES_PER_SYMBOL)), self._ban()
        if phrases is not corpus:
            warn(
                f"to fit into the memory budget, superwords are learned from {phrases.size:,} of "
                f"the {corpus.size:,} distinct phrases; raise `memory` to use them all"
            )
        spec = _extended(
            spec,
            phrases,
            limits,
            progress,
            lambda token: banned(token) or has_too_many_words(token),
        )
        corpus.dropped = words.dropped
        return tokenizer_of(spec)

    def _ban(self) -> Ban:
        """Return a test for tokens not to learn: reserved, byte tokens, or wrongly decoded."""
        spec = self.tokenizer._spec
        taken, misread = {*self._reserved(), *BYTE_TOKENS}, misread_tokens(spec.decoder)
        if self.extends:
            # An added token's text reaches the model where the token does not match, as in a word.
            spell = as_byte_chars if self._alphabet() else lambda text: text.replace(" ", "▁")
            taken.update(map(spell, spec.added.ids))
        return lambda token: token in taken or misread(token)

    def _learn(self, corpus: WordCorpus, limits: Limits, progress: Progress) -> Spec:
        """Train or extend the model, without superwords, and return the tokenizer's new spec.

        Raises `InputError` if the text's characters alone take more than `vocab_size` ids.
        """
        spec = self.tokenizer._spec
        if self.extends:
            return _extended(spec, corpus, limits, progress, self._ban())
        model = self._trainer(limits)._train(corpus, spec.model, progress, self._ban())
        if (size := len(model.vocab)) > limits.vocab_size:
            takes_limit = isinstance(model, BPE | WordPiece) and not self._alphabet()
            raise InputError(
                f"vocab_size {limits.vocab_size:,} is too small: the special tokens and the text's "
                f"characters alone take {size:,} ids; raise it"
                + ", or leave out rare characters with limit_alphabet"
                * takes_limit
            )
        if isinstance(model, BPE) and self.rules.names:
            model = bpe_like(model, model.vocab, self.rules.in_rank_order(model.merges))
        return renumbered(self.tokenizer, model)

    def _trainer(self, limits: Limits) -> Trainer:
        """Return a trainer for the tokenizer's kind of model, set to these limits.

        Raises `InputError` for a limit that does not apply to that kind.

        Its special tokens only serve to reserve ids.
        """
        model, reserved, alphabet = self.tokenizer.model, self._reserved(), self._alphabet()
        trainer: Trainer
        if isinstance(model, BPE):
            trainer = BpeTrainer(
                initial_alphabet=alphabet,
                continuing_subword_prefix=model.continuing_subword_prefix,
                end_of_word_suffix=model.end_of_word_suffix,
            )
            if model.byte_fallback:  # rare characters can be spelled, so they need not crowd
                trainer.limit_alphabet = (limits.vocab_size - len(reserved)) // 2
        elif isinstance(model, WordPiece):
            prefix = model.continuing_subword_prefix
            trainer = WordPieceTrainer(initial_alphabet=alphabet, continuing_subword_prefix=prefix)
        elif isinstance(model, Unigram):
            trainer = UnigramTrainer(initial_alphabet=alphabet, unk_token=unk_token_of(model))
        else:
            trainer = WordLevelTrainer()
        for name, value in limits._asdict().items():
            if value != Limits._field_defaults.get(name):
                if not hasattr(trainer, name):
                    raise InputError(
                        f"{name} does not apply to {type(model).__name__}; leave it out"
                    )
                setattr(trainer, name, value)
        if isinstance(trainer, BpeTrainer | WordPieceTrainer):
            trainer._guards_affixes = self.guards_affixes
        trainer.special_tokens = [AddedToken(token) for token in reserved]
        return trainer

    def _alphabet(self) -> list[str]:
        """Return the 256 byte characters for a byte-level tokenizer, and else nothing."""
        return list(BYTE_CHARS) if any(byte_level_steps(self.tokenizer._pipeline())) else []

    def _reserved(self) -> list[str]:
        """Return the tokens that the tokenizer needs whatever the text, in their old order of ids.

        Those are added tokens, those that a stage names, byte tokens, and bytes with affixes.
        """
        spec = self.tokenizer._spec
        tokens = [*spec.added.ids, *named_tokens(self.tokenizer)]
        if getattr(spec.model, "byte_fallback", False):
            tokens += BYTE_TOKENS
        old_ids = {token: self.tokenizer.token_to_id(token) for token in tokens}
        tokens = sorted(old_ids, key=lambda token: (old_ids[token] is None, old_ids[token]))

        prefix, suffix = Affixes.of(spec.model)
        affixed = sorted({(prefix, ""), ("", suffix), (prefix, suffix)} - {("", "")})
        return tokens + [a + char + b for a, b in affixed for char in self._alphabet()]


def _default_tokenizer() -> Tokenizer:
    """Return the untrained byte-level BPE tokenizer that training starts from by default."""
    tokenizer = Tokenizer(BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_DEFAULT_PATTERN), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, trim_offsets=False, use_regex=False),
        ]
    )
    tokenizer.post_processor = processors.ByteLevel(add_prefix_space=False, trim_offsets=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _extended(
    spec: Spec, corpus: WordCorpus, limits: Limits, progress: Progress, banned: Ban
) -> Spec:
    """Return the spec with its BPE model extended by merges learned from the corpus."""
    assert isinstance(spec.model, BPE)
    model = extend_model(
        corpus,
        spec.model,
        spec.added.ids,
        spec.decoder,
        vocab_size=limits.vocab_size,
        min_frequency=limits.min_frequency,
        max_token_length=limits.max_token_length,
        progress=progress,
        banned=banned,
    )
    return replace(spec, model=model)
