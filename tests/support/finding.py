"""Folders of made-up files, and which of them are found."""

import pytest

from streamtok import StreamtokError
from streamtok.corpus.finding.find import FindOptions
from streamtok.jobs.inputs import find_inputs


def laid_out(folder, names, content=b"content"):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def labels(inputs, whole_files=False, **options):
    found = find_inputs(inputs, FindOptions(**options), whole_files=whole_files)
    return " ".join(file.label for file in found.files)


def refusal(inputs, **options):
    with pytest.raises(StreamtokError) as raised:
        labels(inputs, **options)
    return str(raised.value)
