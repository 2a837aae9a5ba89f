"""Reading an author's text file."""

import stat
from pathlib import Path

from pytest_claims.errors import ClaimError

MOST_BYTES = 20 * 2**20


def read_text(path: Path) -> str:
    """With its line ends and any byte order mark, so that it encodes to the same bytes again."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ClaimError(f"{path} is not a file. Name one text: plain, Markdown or LaTeX.")
        if status.st_size > MOST_BYTES:
            raise ClaimError(f"{path} is over the limit of {MOST_BYTES >> 20} MB for a text.")
        text = path.read_bytes().decode()
    except OSError as error:
        raise ClaimError(f"{path} can't be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ClaimError(f"{path} is not UTF-8 text. Save it as plain text, Markdown or LaTeX.")
    return text


def is_latex(path: Path) -> bool:
    return path.suffix.lower() in (".tex", ".ltx", ".latex")


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
