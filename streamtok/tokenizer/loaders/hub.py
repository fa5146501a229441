"""Finds the files of a tokenizer: in a folder, or of a model on the Hugging Face Hub."""

import os
from collections.abc import Iterator

from ...errors import TokenizerFileError

JSON_NAMES = ("tokenizer.json", "tokenizer.json.gz")
CONFIG_NAME = "tokenizer_config.json"
MODEL_CONFIG_NAME = "config.json"
_CONVERT = "if it has only other kinds of file, `streamtok convert` makes one of them"


class ModelFolder:
    """A model's files on disk."""

    commit: str | None = None

    def __init__(self, name: str) -> None:
        self.name = name

    def find(self, file: str, needed: bool = False) -> str | None:
        """Return the path of a file in the folder, or None if it has no such file.

        `needed` matters only to a `Repository`, which raises if it is offline and lacks the file.
        """
        path = os.path.join(self.name, file)
        return path if os.path.lexists(path) else None

    def tokenizer_json(self) -> str | None:
        """Return the local path of the model's tokenizer.json, or None if it has none."""
        return next(filter(None, map(self.find, JSON_NAMES)), None)

    def files(self) -> list[str]:
        """Return the sorted names of the folder's files, or raise `TokenizerFileError`."""
        try:
            return sorted(entry.name for entry in os.scandir(self.name) if entry.is_file())
        except OSError as error:
            raise TokenizerFileError(f"{self.name}: cannot list it ({error.strerror})") from None


class Repository(ModelFolder):
    """A model's files on the Hub. The first one fetched fixes the commit of the rest."""

    def __init__(self, name: str, revision: str | None) -> None:
        super().__init__(name)
        self._revision = revision or "main"

    def find(self, file: str, needed: bool = False) -> str | None:
        """Return a file's local path, downloading it if need be, or None if the model lacks it.

        Offline, an uncached file gives None, or `TokenizerFileError` if it is `needed`.
        """
        from huggingface_hub import try_to_load_from_cache

        if self.commit and (known := try_to_load_from_cache(self.name, file, revision=self.commit)):
            return known if isinstance(known, str) else None
        try:
            return self._download(file)
        except TokenizerFileError as error:
            if not _is_offline(error):
                raise
        if needed:
            raise TokenizerFileError(
                f"{self.name}: the Hub cannot be reached, and its cache lacks the model's {file}, "
                "on which the ids depend. Load the tokenizer once with a connection, or name a "
                "folder or file on disk"
            )
        return None

    def tokenizer_json(self) -> str | None:
        """Download tokenizer.json and return its path, or None if the model is known to lack it."""
        from huggingface_hub import try_to_load_from_cache

        try:
            return self._download(JSON_NAMES[0])
        except TokenizerFileError as error:
            # The cache remembers files that a model lacks.
            if _is_offline(error) and try_to_load_from_cache(
                self.name, JSON_NAMES[0], revision=self._revision
            ):
                return None
            raise

    def files(self) -> list[str]:
        """Return the sorted names of the top-level files, from the Hub or else from its cache.

        Raises `TokenizerFileError` if neither has the model.
        """
        from huggingface_hub import list_repo_files, snapshot_download

        try:
            names = list_repo_files(self.name, revision=self._revision)
        except Exception as error:
            try:
                cached = snapshot_download(
                    self.name, revision=self._revision, local_files_only=True, allow_patterns=[]
                )
            except Exception:
                raise _refusal(self.name, "tokenizer", error) from error
            names = os.listdir(cached)
        return sorted(name for name in names if "/" not in name)

    def _download(self, file: str) -> str | None:
        """Fetch a file and return its local path, or None if the model has no such file."""
        try:
            path = download(self.name, self.commit or self._revision, None, file)
        except TokenizerFileError as error:
            if 404 in _statuses(error):
                return None
            raise
        self.commit = os.path.basename(os.path.dirname(path))
        return path


def _statuses(error: BaseException | None) -> Iterator[int]:
    """Yield the HTTP status of an error and of each of its causes.

    A mirror's answer may be wrapped in the error for a file that is not cached.
    """
    while error is not None:
        if (response := getattr(error, "response", None)) is not None:
            yield response.status_code
        error = error.__cause__


def _is_offline(error: TokenizerFileError) -> bool:
    """Whether a download failed because the file is not cached and no server answered."""
    return isinstance(error.__cause__, FileNotFoundError) and not any(_statuses(error))


def in_folder(folder: str) -> str:
    """Return the path of a folder's tokenizer.json, or raise `TokenizerFileError`."""
    if path := ModelFolder(folder).tokenizer_json():
        return path
    raise TokenizerFileError(f"{folder}: this folder has no tokenizer.json; {_CONVERT}")


def download(
    identifier: str, revision: str, token: str | bool | None, file: str = JSON_NAMES[0]
) -> str:
    """Return a Hub file's path in the local cache, fetching it, or raise `TokenizerFileError`."""
    from huggingface_hub import hf_hub_download

    try:
        return str(hf_hub_download(identifier, file, revision=revision, token=token))
    except Exception as error:  # the Hub's errors, and its HTTP library's, share no other base
        raise _refusal(identifier, file, error) from error


def _refusal(identifier: str, wanted: str, error: Exception) -> TokenizerFileError:
    """Return the error for a name that is no path, and for which the Hub gave nothing."""
    cause = " ".join(str(error).split())
    return TokenizerFileError(
        f"{identifier}: this is no file or folder, and the Hub gave no {wanted} for it "
        f"({cause}). Check the name, the revision, the network and your access token"
    )
