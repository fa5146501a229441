"""Our copy of a `tokenizers.Tokenizer`, which follows the changes that are made to that object.

The object cannot be subclassed and tells nobody of a change. So each call compares the JSON of its
stages, which takes about a microsecond, and its methods that add tokens or train are wrapped.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from dataclasses import replace
from operator import attrgetter
from typing import Any

from ...engine.forks import compiling
from ...engine.trace import steps_of
from ...errors import StreamtokError
from ...normalizers import Precompiled
from ...normalizers.loading import load_normalizer
from ...pre_tokenizers.loading import load_pre_tokenizer
from ...processors.loading import load_processor
from ...text.stage import json_text
from ...tokenizer import AddedToken
from ...tokenizer.added_vocabulary import AddedVocabulary
from ...tokenizer.snapshot import Snapshot
from ...tokenizer.spec import Spec, read_spec

# The attribute of the object that holds its mirror. Its pickles and copies leave attributes out.
_ATTRIBUTE = "_streamtok_mirror"
_MOST_VERSIONS = 16
CUSTOM_STAGE = "it has a stage that is written in Python, or that streamtok does not know"
_STAGES = {
    "normalizer": load_normalizer,
    "pre_tokenizer": load_pre_tokenizer,
    "post_processor": load_processor,
}
# The options of each model that can be set.
_MODEL_OPTIONS = {
    "BPE": attrgetter(
        *("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"),
        *("fuse_unk", "byte_fallback", "ignore_merges"),
    ),
    "WordPiece": attrgetter("unk_token", "continuing_subword_prefix", "max_input_chars_per_word"),
    "WordLevel": attrgetter("unk_token"),
    "Unigram": attrgetter("alpha", "nbest_size"),
}
# A text that each of SentencePiece's character maps normalizes differently, and so identifies it.
_MAP_SAMPLE = "A\tﬁ"


class Version:
    """Our copy of the Rust tokenizer in one state, with the plans for calls that were made in it.

    If it cannot be accelerated, `snapshot` is None and `reason` says why.
    """

    def __init__(self, snapshot: Snapshot | None, reason: str = "") -> None:
        self.snapshot, self.reason = snapshot, reason
        self.plans: dict[Hashable, Any] = {}  # by a call's method and options; see calls.py


class Mirror:
    """Watches one Rust tokenizer for changes, and keeps a `Version` for each recent state.

    Its methods take that object as `original`, since holding it would keep both from being freed.
    """

    def __init__(self, original: Any) -> None:
        """Attach the mirror to `original`, and wrap its methods that add tokens or train."""
        self._snapshot: Snapshot | None = None
        self._versions: dict[tuple[Any, ...], Version] = {}
        self.latest: tuple[Any, Version] = (None, Version(None))
        self._model_state: Hashable = None
        self._options: Callable[[Any], Hashable] = type
        self._size = self._next_id = 0
        self._has_map = False
        attributes = vars(original)
        for name in ("add_tokens", "add_special_tokens", "train", "train_from_iterator"):
            attributes[name] = self._watching(original, name)
        attributes[_ATTRIBUTE] = self

    def _watching(self, original: Any, name: str) -> Callable[..., Any]:
        """Return a wrapper of the tokenizer's method `name` that also drops the cached versions."""
        method, held = getattr(type(original), name), weakref.ref(original)
        wrapper = vars(original).get(name)

        def watched(*arguments: Any, **options: Any) -> Any:
            """Call the tokenizer's method, and then drop the cached versions."""
            try:
                if wrapper:
                    return wrapper(*arguments, **options)
                return method(held(), *arguments, **options)
            finally:
                if name.startswith("train"):
                    self._model_state = None
                self._versions, self.latest = {}, (None, Version(None))

        return watched

    def read_state(self, original: Any) -> tuple[Any, ...]:
        """Return a cheap fingerprint of the tokenizer, by which to notice that it has changed.

        It has the stages' JSON and the model's options, but only samples the vocabulary and any
        character map.
        """
        normalizer, splitter = original.normalizer, original.pre_tokenizer
        processor, model, token = original.post_processor, original.model, original.id_to_token
        if normalizer is not None:
            normalizer = _outline(normalizer) if self._has_map else normalizer.__getstate__()
        return (
            None if processor is None else processor.__getstate__(),
            normalizer,
            None if splitter is None else splitter.__getstate__(),
            token(self._next_id),
            # The whole of a model takes far too long to read.
            type(model),
            self._options(model),
            original.get_vocab_size(False),
            token(self._size >> 1),
            token(self._size),
        )

    def version_for(self, original: Any, state: tuple[Any, ...]) -> Version:
        """Return the cached version for a fingerprint, or build a new one.

        Several are cached because translation tokenizers switch between two templates.
        """
        if (version := self._versions.get(state)) is None:
            return self.new_version(original)
        self.latest = state, version
        return version

    def new_version(self, original: Any) -> Version:
        """Copy and compile the tokenizer as it is now, holding the lock that keeps forks out."""
        with compiling:
            return self._new_version(original)

    def _new_version(self, original: Any) -> Version:
        """Copy and compile the tokenizer as it is now, and cache the version.

        If the tokenizer cannot be accelerated, the version has only the reason. One with a stage or
        model that we cannot copy is not cached.
        """
        try:
            stages = {name: _copy(getattr(original, name), load) for name, load in _STAGES.items()}
            options = _MODEL_OPTIONS[type(original.model).__name__]
        except Exception:  # `tokenizers` raises no narrower type
            return Version(None, CUSTOM_STAGE)
        tokens = original.get_added_tokens_decoder()
        self._options, self._size = options, max(original.get_vocab_size(False) - 1, 0)
        self._next_id = max(self._size, max(tokens, default=0)) + 1
        self._has_map = any(type(step) is Precompiled for step in steps_of(stages["normalizer"]))
        state = self.read_state(original)
        try:
            spec = self._spec(original, state[4:], stages, tokens)
            snapshot = self._snapshot = Snapshot(spec, self._snapshot)
            reason = _unfit(snapshot, original)
        except StreamtokError as error:
            reason = str(error)
        version = Version(None, reason) if reason else Version(snapshot)
        if len(self._versions) >= _MOST_VERSIONS or any(
            state[1:] != old[1:] for old in self._versions
        ):
            self._versions = {}
        self._versions[state], self.latest = version, (state, version)
        return version

    def _spec(
        self, original: Any, model_state: Hashable, stages: dict[str, Any], tokens: dict[int, Any]
    ) -> Spec:
        """Convert the Rust tokenizer to a `Spec`, reusing unchanged parts to save compiling.

        `model_state` is the model's fingerprint, `stages` our copies of its other stages by name,
        and `tokens` its added tokens by id.
        """
        old = self._snapshot.origin if self._snapshot else None
        if old is None or model_state != self._model_state:
            text = original.to_str()
            if type(original.model).__name__ == "Unigram":
                text = json_text.with_exact_floats(text)
            specials = old.added.specials if old else ()
            old = replace(read_spec(text.encode())[0], truncation=None, padding=None, decoder=None)
            self._model_state = model_state
        else:
            specials = old.added.specials
        ours = {id: AddedToken(**token.__getstate__()) for id, token in sorted(tokens.items())}
        if ours != old.added.tokens:
            specials += tuple(token.content for token in ours.values() if token.special)
            ids = {token.content: id for id, token in ours.items()}
            old = replace(old, added=AddedVocabulary(ids, ours, tuple(dict.fromkeys(specials))))
        return replace(old, **{key: new for key, new in stages.items() if new != getattr(old, key)})


def version_of(original: Any) -> Version:
    """Return our up-to-date copy of a `tokenizers.Tokenizer`, building it if that has changed."""
    mirror: Mirror = getattr(original, _ATTRIBUTE, None) or Mirror(original)
    try:
        state = mirror.read_state(original)
    except Exception:  # a stage is written in Python, or the model is of another kind
        return mirror.new_version(original)
    latest, version = mirror.latest
    return version if state == latest else mirror.version_for(original, state)


def _copy(stage: Any, load: Callable[[Any], Any]) -> Any:
    """Convert a stage of `tokenizers` to ours, by passing its JSON to `load`. None stays None."""
    return None if stage is None else load(json_text.loads(stage.__getstate__().decode()))


def _outline(normalizer: Any) -> Hashable:
    """Return a cheap fingerprint of a normalizer. A large character map is only sampled."""
    kind = type(normalizer).__name__
    if kind == "Sequence":
        return tuple([_outline(normalizer[at]) for at in range(len(normalizer))])
    state: Hashable = (
        normalizer.normalize_str(_MAP_SAMPLE)
        if kind == "Precompiled"
        else normalizer.__getstate__()
    )
    return state


def _unfit(snapshot: Snapshot, original: Any) -> str:
    """Return why our copy cannot replace the Rust tokenizer, or "" if it can."""
    if getattr(original.model, "alpha", None):
        return "its Unigram model samples its splits"
    if reason := snapshot.compiled.try_kernel():
        return reason
    # After an edit in place, the object still seeks its added tokens as it normalized them before.
    for id, token in snapshot.spec.added.tokens.items():
        if token.normalized and original.id_to_token(id) != snapshot.compiled.added_strings[id]:
            return "its normalizer was edited after tokens were added"
    return ""
