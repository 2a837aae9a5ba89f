"""Reading the files of a source text from the disk, and telling their formats by the suffix."""

import stat
from pathlib import Path

from pytest_claims.errors import ClaimError

# The limit for a text with all the files that it includes. It is meant to hold any book, and to
# refuse a data file that was named by mistake.
MAX_MEGABYTES = 20
MAX_BYTES = MAX_MEGABYTES * 2**20

LATEX_SUFFIXES = (".tex", ".ltx", ".latex", ".rnw")
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd", ".qmd", ".rmd")
PLAIN_SUFFIXES = ("", ".txt")


def is_latex(path: Path) -> bool:
    return path.suffix.lower() in LATEX_SUFFIXES


def read_text(path: Path, bytes_so_far: int = 0) -> str:
    """Return the text of a UTF-8 file, or raise a ClaimError that says why it can't be used.

    The text keeps its line ends and any byte order mark, so that `fill` can write the same bytes
    back. `bytes_so_far` is the size of the text's other files, which count towards `MAX_BYTES`.
    """
    content = _read_bytes(path, bytes_so_far)
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise _encoding_error(path) from None
    if "\0" in text:  # a binary file or UTF-16 can happen to be valid UTF-8
        raise _encoding_error(path)
    return text


def _read_bytes(path: Path, bytes_so_far: int) -> bytes:
    """Return a file's content, after checking that it is an ordinary file within the limit."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ClaimError(f"{path} is not a file. Name a file of plain text, Markdown or LaTeX.")
        if bytes_so_far + status.st_size > MAX_BYTES:
            raise ClaimError(
                f"{path} takes the text over the limit of {MAX_MEGABYTES} MB. Name only the files "
                "that have the cited phrases or the markers."
            )
        return path.read_bytes()
    except OSError as error:
        raise ClaimError(
            f"{path} can't be read: {error.strerror}. Check the path and its permissions."
        ) from None


def _encoding_error(path: Path) -> ClaimError:
    return ClaimError(
        f"{path} is not UTF-8 text. Save it in UTF-8, as plain text, Markdown or LaTeX."
    )
