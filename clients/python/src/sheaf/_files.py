"""Paths, and saving a file under a name that somebody else chose."""

import itertools
import os
import re
import tempfile
import unicodedata
from pathlib import Path

# With a number added, a name stays within the 255 bytes that file systems allow.
_STEM_BYTES = 200
_SUFFIX_BYTES = 32
# Finds ".tar.gz" and ".sql.zst.age" as well as ".png".
_SUFFIX = re.compile(r"(?i)(\.[a-z][a-z0-9]{0,4}(\.(gz|bz2|xz|zst|br|lz4?|gpg|age))+|\.tar\.[^.]+|\.[^.]+)$")


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Replaces a leading `~`. `Path.expanduser` would fail on a file with a name such as "~$draft.doc"."""
    return Path(os.path.expanduser(path))


class Download:
    """A file that gets its name only once it is whole."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = expand_home(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        descriptor, self._partial = tempfile.mkstemp(prefix=".sheaf-", suffix=".part", dir=self._folder)
        self._file = os.fdopen(descriptor, "wb")

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def keep(self, name: str) -> Path:
        """Names the file, with a number if the name is taken."""
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()
        stem, suffix = _split_safely(name)
        numbers = itertools.count(1)
        path = self._folder / (stem + suffix)
        while True:
            try:
                # This fails on a symbolic link too, even one that leads nowhere.
                path.touch(0o600, exist_ok=False)
            except FileExistsError:
                path = self._folder / f"{stem} ({next(numbers)}){suffix}"
            else:
                os.replace(self._partial, path)
                return path

    def close(self) -> None:
        """Removes the file unless it has been kept."""
        Path(self._partial).unlink(missing_ok=True)
        self._file.close()


def _split_safely(name: str) -> tuple[str, str]:
    """The daemon has cleaned the name already, but it may be a remote one, and this is the app's disk."""
    last = name.replace("\\", "/").rpartition("/")[2]
    shown = "".join("_" if unicodedata.category(char) in ("Cc", "Cs") else char for char in last)
    whole = shown.strip(". ") or "attachment"
    stem = _SUFFIX.sub("", whole)
    suffix = whole.removeprefix(stem)
    return _clip(stem, _STEM_BYTES), _clip(suffix, _SUFFIX_BYTES)


def _clip(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
