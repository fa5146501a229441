"""Extends a BPE model with more merges, keeping every id that it has."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import compress, islice

import numpy as np

from ...decoders import Decoder
from ...engine.interface import Request, Texts, TextStages, texts_of
from ...engine.select import select_engine
from ...models import BPE
from ...models.base import BYTE_TOKENS
from ...text.byte_alphabet import BYTE_CHARS
from ..counting.corpus import WordCorpus
from ..progress import Progress
from .alphabet import Affixes
from .base import Ban
from .bpe import (
    MERGING,
    PROGRESS_STEP,
    Merges,
    bpe_like,
    longest_token,
    merge_steps,
    warn_of_giants,
)
from .merger import BYTES_PER_SYMBOL, GAP, Merger, new_merger
from .misreading import misread_merges

# A token to add, and the pair that makes it, unless it is a character.
_Addition = tuple[str, tuple[str, str] | None]


def extend_model(
    corpus: WordCorpus,
    model: BPE,
    added: dict[str, int],
    decoder: Decoder | None,
    *,
    vocab_size: int,
    min_frequency: int,
    max_token_length: int | None,
    progress: Progress,
    banned: Ban,
) -> BPE:
    """Return a new BPE: `model` with more tokens and merges, up to `vocab_size` ids in all.

    The `added` tokens enter its vocabulary, since a file keeps no other ids on loading.
    No merge is learned whose token is `banned`, or that changes what `decoder` gives.
    """
    affixes = Affixes.of(model)
    vocab = model.vocab | added
    old_size, next_id = len(vocab), max(vocab.values(), default=-1) + 1
    characters = _missing_characters(corpus, affixes, vocab, max(2, min_frequency))
    for character in _spelled_by_one_token(model, characters):
        del characters[character]

    # The merger has its own numbering, with no holes and with every missing character.
    tokens = [*sorted(model.vocab, key=model.vocab.__getitem__), *characters]
    merger = _merger_after(
        corpus, model, tokens, affixes, max_token_length, added, vocab_size - next_id
    )
    misread = misread_merges(decoder, affixes)

    def refused(left: str, right: str) -> bool:
        """Whether a merge must be skipped: its token exists, is banned, or would decode wrongly."""
        product = affixes.join(left, right)
        return product in model.vocab or banned(product) or misread(left, right)

    steps = merge_steps(merger, tokens, affixes, min_frequency, refused)

    merges: Merges = list(model.merges)
    for token, pair in _in_order_of_count(steps, characters, affixes):
        if next_id >= vocab_size:
            break
        if pair:
            merges.append(pair)
        if token not in vocab:
            vocab[token] = next_id
            next_id += 1
        if len(vocab) % PROGRESS_STEP == 0:
            progress(MERGING, len(vocab), vocab_size)
    progress(MERGING, len(vocab), len(vocab))
    warn_of_giants(islice(vocab, old_size, None), max_token_length)
    return bpe_like(model, vocab, merges)


def _missing_characters(
    corpus: WordCorpus, affixes: Affixes, vocab: dict[str, int], least: int
) -> dict[str, int]:
    """Return the characters that the vocabulary lacks with their counts, most frequent first.

    Those that occur fewer than `least` times are left out.
    """
    if corpus.byte_level and not any(affixes) and all(char in vocab for char in BYTE_CHARS):
        return {}
    counts = affixes.tally(corpus.everything())
    return {
        affixes.token(symbol): counts[symbol]
        for symbol in sorted(counts, key=lambda symbol: (-counts[symbol], symbol))
        if counts[symbol] >= least and affixes.token(symbol) not in vocab
    }


def _spelled_by_one_token(model: BPE, characters: Iterable[str]) -> list[str]:
    """Return the characters whose byte fallback is a single token, as `<0x0A>` is a line break.

    A token of their own would save nothing, and would move them to an id that is not trained.
    """
    spelled = [each for each in characters if len(each) == 1 and model._byte_ids(each)]
    if not (model.byte_fallback and spelled):
        return []
    engine = select_engine(TextStages((), None, None, model))
    starts = engine.encode(texts_of([each.encode() for each in spelled]), Request()).starts
    return list(compress(spelled, np.diff(starts) == 1))


def _merger_after(
    corpus: WordCorpus,
    model: BPE,
    tokens: list[str],
    affixes: Affixes,
    max_token_length: int | None,
    added: Iterable[str],
    merges: int,
) -> Merger:
    """Return a merger that holds the corpus's words as the existing model encodes them.

    `tokens` gives the merger's ids, and `merges` is about how many more will be learned.
    Byte tokens, the unknown token and the `added` ones take part in no merge.
    """
    ids = {token: id for id, token in enumerate(tokens)}
    # A token that stands for a byte or for unknown text joins nothing: it would not decode.
    table = np.arange(len(tokens), dtype=np.uint32)
    table[[ids[token] for token in (*BYTE_TOKENS, model.unk_token, *added) if token in ids]] = GAP

    # Without byte fallback no word has more tokens than bytes, which is the room that it has.
    unk_token = model.unk_token if model.unk_token in ids else None
    if model.byte_fallback:
        unk_token = next((token for token in BYTE_TOKENS if token in ids), unk_token)
    encoder = bpe_like(
        model, ids, model.merges, dropout=None, unk_token=unk_token, byte_fallback=False
    )
    engine = select_engine(TextStages((), None, None, encoder))

    lengths = [
        len(token.removeprefix(affixes.prefix).removesuffix(affixes.suffix)) for token in ids
    ]
    room = corpus.room(BYTES_PER_SYMBOL)
    merger = new_merger(lengths, longest_token(max_token_length), room, corpus, merges)
    for words in corpus.within(room):
        data, starts, _ = words.utf8()
        encoded = engine.encode(Texts(data, starts), Request())
        merger.add(words._replace(symbols=table[encoded.ids], starts=encoded.starts))
    return merger


def _in_order_of_count(
    steps: Iterator[tuple[str, str, int]], characters: dict[str, int], affixes: Affixes
) -> Iterator[_Addition]:
    """Yield each token to add with the pair that makes it, from the most frequent down.

    The merges of `steps` are interleaved with the missing `characters`, whose pair is None.

    No pair is more frequent than a character in it, so each character comes before its merges.
    """
    waiting = deque(characters)
    for left, right, count in steps:
        while waiting and characters[waiting[0]] >= count:
            yield waiting.popleft(), None
        yield affixes.join(left, right), (left, right)
    yield from ((token, None) for token in waiting)
