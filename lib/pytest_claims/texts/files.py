"""Reading the files of an author's text."""

import stat
from pathlib import Path

from pytest_claims.errors import ClaimError

MAX_BYTES = 20 * 2**20
LATEX_SUFFIXES = (".tex", ".ltx", ".latex", ".rnw")
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd", ".qmd", ".rmd")
PLAIN_SUFFIXES = ("", ".txt")


def read_text(path: Path, bytes_so_far: int = 0) -> str:
    """With its line ends and any byte order mark, so that it encodes to the same bytes again."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ClaimError(f"{path} is not a file. Name a text: plain, Markdown or LaTeX.")
        if bytes_so_far + status.st_size > MAX_BYTES:
            raise ClaimError(f"{path} takes the text over the limit of {MAX_BYTES >> 20} MB.")
        text = path.read_bytes().decode()
    except OSError as error:
        raise ClaimError(f"{path} can't be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ClaimError(f"{path} is not UTF-8 text. Save it as plain text, Markdown or LaTeX.")
    return text


def is_latex(path: Path) -> bool:
    return path.suffix.lower() in LATEX_SUFFIXES
