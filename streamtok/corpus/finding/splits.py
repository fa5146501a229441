"""Narrows the inputs to the split that was asked for, and keeps held-out text from the rest."""

from __future__ import annotations

from ...errors import InputError, warn
from ...options import listed
from ..names import listed_files
from .configs import Stated
from .split_names import Membership, Paths, memberships
from .split_words import TRAIN, is_held_out, usual_name, with_word
from .strays import Doubt, Found, Why
from .walking import Listed

_BY_HAND = "use --split all, with --exclude PATTERN for the held-out files"


def check_no_held_out(found: list[Found], stated: Stated, whole_files: bool) -> None:
    """Raise `InputError` if the inputs mix validation or test files with other files.

    With `whole_files`, documents may have any name, so there is only a warning, and only if some
    are surely in a training split.
    """
    files = [each.data for each in found]
    places = _memberships(found, files, stated)
    present = {place.splits for own in places for place in set(own)}
    splits = sorted(frozenset().union(*present))
    if len(present) < 2 or not any(map(is_held_out, splits)):
        return
    held = listed_files(
        file.url
        for own, own_places in zip(files, places, strict=True)
        for file, place in zip(own, own_places, strict=True)
        if _may_be_held_out(place)
    )
    if whole_files:
        if any(_is_surely_train(place) for own in places for place in own):
            warn(f"the splits {listed(splits)} are read as one: --split NAME reads one alone")
        return
    if frozenset() in present and TRAIN not in splits:
        splits.insert(0, TRAIN)
    raise InputError(
        f"the inputs hold validation or test files beside others: {held}. Read one of the splits "
        f"{listed(splits)} with --split NAME, or every file with --split all"
        + (". With --config NAME, that is every split of one config" if stated else "")
    )


def keep_split(found: list[Found], stated: Stated, asked: str) -> None:
    """Drop from `found` the files of all splits but the `asked` one.

    `stated` has the splits that dataset cards give the files. If `asked` is not the training split
    and no file is in it, those with that word in their path are kept. Raises `InputError` if no
    file is left, or if it is unclear which files are training data.
    """
    files = [[*each.data, *(file for file, _ in each.doubts)] for each in found]
    places = _memberships(found, files, stated)
    pairs = zip(found, places, strict=True)
    present = {name for each, own in pairs for p in set(own[: len(each.data)]) for name in p.splits}
    wanted = {name for name in present if usual_name(name) == usual_name(asked)}
    if asked in wanted and any(asked in splits for splits in stated.values()):
        wanted = {asked}  # a card may have both `dev` and `validation`
    if usual_name(asked) == TRAIN:
        _keep_train(found, files, places, wanted | {TRAIN})
    else:
        for each, own, own_places in zip(found, files, places, strict=True):
            if wanted:
                kept = [not wanted.isdisjoint(place.splits) for place in own_places]
            else:
                home = each.listing.root.rpartition("/")[2]
                paths = [file.label for file in own]
                kept = [True] * len(own) if home == asked else with_word(asked, paths)
            _keep(each, kept)
    if not any(each.data or each.doubts for each in found):
        raise no_such_split(asked, present)


def no_such_split(asked: str, present: set[str]) -> InputError:
    """Return the `InputError` for a `--split` that is none of those `present` in the inputs."""
    there = listed(sorted(present or {TRAIN}))
    return InputError(f"the inputs have no split {asked!r}, only {there}: fix --split")


def _keep_train(
    found: list[Found],
    files: list[list[Listed]],
    places: list[list[Membership]],
    train: set[str],
) -> None:
    """Keep only the training files in `found`, and refuse or warn of those that are unclear.

    A file in no split counts as training data, unless its input has both training and held-out
    files. `places` has the splits of each of `files`, and `train` the training splits' names.
    """
    unclear, unsure = [], []
    for each, own, own_places in zip(found, files, places, strict=True):
        count = len(each.data)
        kinds = set(own_places[:count])
        has_train = any(map(_is_surely_train, kinds))
        is_divided = has_train and any(map(_may_be_held_out, kinds))
        is_kept = {}
        for place in set(own_places):
            is_kept[place] = not train.isdisjoint(place.splits) and not _may_be_held_out(place)
        loose = []
        kept = [is_kept[place] for place in own_places]
        for at in (at for at, keeps in enumerate(kept) if not keeps):
            file, place = own[at], own_places[at]
            if at >= count:  # a doubt stands, unless the file is surely in another split
                kept[at] = not (place.splits and place.is_sure and train.isdisjoint(place.splits))
            elif not place.splits:
                kept[at] = not is_divided
                loose += [file] * is_divided
            elif not train.isdisjoint(place.splits):
                unclear.append(file.url)
            elif not (place.is_sure and _may_be_held_out(place)):
                unsure.append(file.url)
        _keep(each, kept)
        each.doubts += [Doubt(file, Why.NO_SPLIT) for file in loose]
    if unclear:
        raise InputError(
            f"cannot tell whether these are training or test data: {listed_files(unclear)}. "
            f"Leave them out with --exclude PATTERN or, to read them, {_BY_HAND}"
        )
    if unsure and any(each.data for each in found):
        warn(
            f"--split train leaves out these as other splits: {listed_files(unsure)}. "
            f"To read them, {_BY_HAND}"
        )


def _keep(found: Found, kept: list[bool]) -> None:
    """Filter `found` in place by `kept`, a flag for each data file and then each doubt."""
    count = len(found.data)
    found.data = [file for file, keeps in zip(found.data, kept[:count], strict=True) if keeps]
    found.doubts = [each for each, keeps in zip(found.doubts, kept[count:], strict=True) if keeps]


def _may_be_held_out(place: Membership) -> bool:
    """Whether any of a file's possible splits is for validation or testing."""
    return any(map(is_held_out, place.splits))


def _is_surely_train(place: Membership) -> bool:
    """Whether a file is certainly in the training split and in no other."""
    return place.is_sure and {*map(usual_name, place.splits)} == {TRAIN}


def _memberships(
    found: list[Found], files: list[list[Listed]], stated: Stated
) -> list[list[Membership]]:
    """Return the splits of each input's `files`.

    A dataset card decides first, then the folders of a saved `DatasetDict`, and last the names.
    """
    pairs = [(each, own) for each, own in zip(found, files, strict=True) if own]
    paths = [Paths(each.listing.root, [file.label for file in own]) for each, own in pairs]
    by_names = iter(memberships(paths) if paths else ())
    everything = (file for each in found for file in each.listing.files)
    saved = {file.folder for file in everything if file.name == "dataset_dict.json"}

    def place(file: Listed, by_name: Membership) -> Membership:
        """Return a file's split by its card or saved folder, or else `by_name`."""
        if splits := stated.get(file.url):
            return Membership(splits)
        above, _, name = file.folder.rpartition("/")
        return Membership(frozenset([name])) if above in saved else by_name

    places = [next(by_names) if own else [] for own in files]
    if not stated and not saved:
        return places
    return [[*map(place, own, names)] for own, names in zip(files, places, strict=True)]
