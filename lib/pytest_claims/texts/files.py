"""Reading the files of a source text from the disk, and telling their formats by the suffix."""

import hashlib
import os
import stat
from pathlib import Path

from pytest_claims.errors import ClaimError

# The limit for a text with all the files that it includes. It is meant to hold any book, and to
# refuse a data file that was named by mistake.
MAX_MEGABYTES = 20
MAX_BYTES = MAX_MEGABYTES * 2**20
# A notebook's file may be larger than its text, since it also holds outputs such as pictures.
MAX_NOTEBOOK_MEGABYTES = 200

LATEX_SUFFIXES = (".tex", ".ltx", ".latex", ".rnw")
QUARTO_SUFFIXES = (".qmd", ".rmd")
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd", *QUARTO_SUFFIXES)
PLAIN_SUFFIXES = ("", ".txt")

_FORMATS = "plain text, Markdown, LaTeX or a notebook"


def is_latex(path: Path) -> bool:
    return path.suffix.lower() in LATEX_SUFFIXES


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def is_plain_text(path: Path) -> bool:
    return path.suffix.lower() in PLAIN_SUFFIXES


class Disk:
    """Finds and reads the files of one document, and can tell later whether any has changed.

    It remembers a digest of each file that it has read, and whether there was a file at each path
    that it was asked about.
    """

    def __init__(self) -> None:
        self._digests: dict[Path, bytes] = {}  # of the content of each file that was read
        self._was_file: dict[Path, bool] = {}  # for each path at which a file was looked for
        self._bytes_read = 0

    def is_file(self, path: Path) -> bool:
        """Return whether there is a file at this path."""
        self._was_file[path] = os.path.isfile(path)
        return self._was_file[path]

    def read_text(self, path: Path) -> str:
        """Return the text of a UTF-8 file, or raise a ClaimError that says why it can't be used.

        The text keeps its line ends and any byte order mark, so that `fill` can write the same
        bytes back. All the files that are read in this way share the limit of `MAX_BYTES`.
        """
        self._bytes_read += _size_of(path)
        if self._bytes_read > MAX_BYTES:
            raise too_much_text_error(path)
        return self._read(path)

    def read_notebook(self, path: Path) -> str:
        """Return a notebook's JSON, or raise a ClaimError that says why it can't be used."""
        if _size_of(path) > MAX_NOTEBOOK_MEGABYTES * 2**20:
            raise ClaimError(
                f"{path} is over the limit of {MAX_NOTEBOOK_MEGABYTES} MB for a notebook. Clear "
                "its outputs, which are not read anyway."
            )
        return self._read(path)

    def is_unchanged(self) -> bool:
        """Return whether each earlier read or call of `is_file` would give the same result now."""
        if any(os.path.isfile(path) != was_file for path, was_file in self._was_file.items()):
            return False
        return all(_digest_of_file(path) == digest for path, digest in self._digests.items())

    def _read(self, path: Path) -> str:
        """Return a file's text, and remember a digest of its content."""
        try:
            content = path.read_bytes()
        except OSError as error:
            raise _unreadable_error(path, error) from None
        self._digests[path] = hashlib.sha256(content).digest()
        return _decoded(content, path)


class EmptyDisk(Disk):
    r"""A disk on which no file is found.

    It serves for reading a cited phrase as markup, where an \input must not pull in a file.
    """

    def is_file(self, path: Path) -> bool:
        return False


def too_much_text_error(path: Path) -> ClaimError:
    """Return the error for a file with which a text gets longer than `MAX_BYTES`."""
    return ClaimError(
        f"{path} takes the text over the limit of {MAX_MEGABYTES} MB. Name only the files that "
        "have the cited phrases or the markers."
    )


def _size_of(path: Path) -> int:
    """Return a file's size in bytes. Raise a ClaimError if there is no ordinary file."""
    try:
        status = path.stat()
    except OSError as error:
        raise _unreadable_error(path, error) from None
    if not stat.S_ISREG(status.st_mode):
        raise ClaimError(f"{path} is not a file. Name a file of {_FORMATS}.")
    return status.st_size


def _digest_of_file(path: Path) -> bytes | None:
    """Return a digest of a file's content, or None if it is no longer a file that can be read."""
    if not os.path.isfile(path):
        return None
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None


def _decoded(content: bytes, path: Path) -> str:
    """Return a file's content as text. Raise a ClaimError unless it is UTF-8."""
    not_utf8 = ClaimError(f"{path} is not UTF-8 text. Save it in UTF-8, as {_FORMATS}.")
    if b"\0" in content:  # a binary file or UTF-16 can happen to be valid UTF-8
        raise not_utf8
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise not_utf8 from None


def _unreadable_error(path: Path, error: OSError) -> ClaimError:
    return ClaimError(
        f"{path} can't be read: {error.strerror}. Check the path and its permissions."
    )
