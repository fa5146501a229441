"""Tells whether the documents of a finished job end with an EOS, and which one they lack."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import InputError, warn
from ...pipeline.encode.special_tokens import NONE, Ends, template_ends
from .folder import JobFolder


def holds_chats(folder: JobFolder) -> bool:
    """Whether a job encoded conversations, or is a mix with some. Their template ends them."""
    options, record = folder.manifest.options, folder.manifest.mix
    if "mix" not in options:
        return "chat" in options
    # A mix of release 0.1 did not record it, and may have some if it has labels.
    return bool(record["chats"] if record else folder.loss_columns)


def has_open_ends(folder: JobFolder) -> bool:
    """Tell whether a job added no EOS to its texts only because its output did not need one."""
    options, record = folder.manifest.options, folder.manifest.mix
    left_open = "eos" in folder.manifest.chosen and record.get("open_ends", True)
    return left_open and "eos" not in options and _has_template(folder) and not holds_chats(folder)


def named_eos(folders: Sequence[JobFolder]) -> int | None:
    """Return the first EOS id that one of these jobs added or its tokenizer named, or None.

    Folders of conversations are passed over.
    """
    stored = (
        facts.get("eos")
        for folder in folders
        if not holds_chats(folder)
        for facts in (folder.manifest.options, folder.manifest.tokenizer)
    )
    return next((id for id in stored if id is not None), None)


def ends_of(folder: JobFolder) -> Ends:
    """Return the BOS and EOS ids around each of a folder's texts, with None for one they lack."""
    options, template = folder.manifest.options, Ends()
    if "eos" not in options and _has_template(folder):
        template = template_ends(folder.tokenizer)
    return Ends(options.get("bos", template.bos), options.get("eos", template.eos))


def lacks_eos(folder: JobFolder, eos: int | None) -> bool:
    """Tell whether a folder's texts lack the id `eos` or, if that is None, both BOS and EOS."""
    if eos is None:
        return ends_of(folder) == Ends()
    if eos == folder.manifest.options.get("eos"):
        return False
    return not _has_template(folder) or template_ends(folder.tokenizer).eos != eos


def check_ends(folders: Sequence[JobFolder]) -> None:
    """Raise `InputError` if windows of these sources would hold documents without their EOS.

    A folder that release 0.1 wrote gets only a warning.
    """
    for folder in filter(has_open_ends, folders):
        if not lacks_eos(folder, named_eos(folders)):
            continue
        fault = f"the documents of {folder.url} have no EOS, so in windows they run together"
        remedy = "mix it with --eos, which adds one, or encode it again with --eos"
        if not _is_of_release_1(folder):
            raise InputError(f"{fault}: {remedy}. To read them as they are, pass eos='none'")
        # That release had no such default, and a training run must not change its data midway.
        warn(f"{fault}, as they did in the release that wrote them: for a new run, {remedy}")


def _has_template(folder: JobFolder) -> bool:
    """Tell whether a job is a mix, or let the post-processor put its tokens around the texts."""
    options = folder.manifest.options
    return "mix" in options or "add_special_tokens" in options


def _is_of_release_1(folder: JobFolder) -> bool:
    """Whether release 0.1 began the job, as the values that its migration put in `chosen` show."""
    manifest = folder.manifest
    if "mix" in manifest.options:
        return manifest.chosen.get("eos") == NONE
    return bool(manifest.chosen.get("finds_as_before"))
