"""Finds the tokenizer.json of a folder, or of a model on the Hugging Face Hub."""

import os

from ...errors import TokenizerFileError

_NAMES = ("tokenizer.json", "tokenizer.json.gz")
_CONVERT = "if it has only older files, load it with transformers and pass that object"


def in_folder(folder: str) -> str:
    for name in _NAMES:
        if os.path.exists(path := os.path.join(folder, name)):
            return path
    raise TokenizerFileError(f"{folder}: this folder has no tokenizer.json; {_CONVERT}")


def download(identifier: str, revision: str, token: str | bool | None) -> str:
    """Return the path of the file in the Hub's local cache, fetching it if need be."""
    from huggingface_hub import hf_hub_download

    try:
        return str(hf_hub_download(identifier, _NAMES[0], revision=revision, token=token))
    except Exception as error:  # the Hub's errors, and its HTTP library's, share no other base
        cause = " ".join(str(error).split())
        raise TokenizerFileError(
            f"{identifier}: this is no file or folder, and the Hub gave no tokenizer.json for it "
            f"({cause}). Check the name, the network and your access token; {_CONVERT}"
        ) from error
