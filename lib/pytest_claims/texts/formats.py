"""Turning files into documents, each with the reader for its format.

Reading a book takes seconds, and several parts of a run need it: the claims that cite it, and the
page that shows it. So the documents that were read last are cached, and are used again for as long
as their files are unchanged. Nothing may change a document once it has been read.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from pytest_claims.texts.document import Document, FileLine, TextStyle
from pytest_claims.texts.files import EmptyDisk, is_latex, is_notebook, is_plain_text

# One or more blank lines. The brackets make `split` return them too, so that they can be counted.
_BLANK_LINES = re.compile(r"(\n\s*\n)")

# The documents of the latest call of `read_documents`, by the current folder and the given path.
_last_read: dict[tuple[Path, Path], Document] = {}


def read_documents(paths: Iterable[Path], reports_folder: Path | None = None) -> list[Document]:
    """Read each file into a document, leaving out any file that another of them includes whole.

    Each passage then stands once, and a phrase in it is not taken for one that occurs twice.
    Included files that a run writes into `reports_folder` are passed over.
    """
    distinct_paths = {path.resolve(): path for path in paths}
    documents = [
        _cached_document(path, reports_folder) or _read_document(path, reports_folder)
        for path in distinct_paths.values()
    ]
    _replace_cache(documents)
    return _without_included(documents)


def _without_included(documents: list[Document]) -> list[Document]:
    """Leave out each document whose file another includes whole, as a book does a chapter."""
    included_files: set[Path] = set()
    for document in documents:
        included_files |= document.included_whole
    return [document for document in documents if document.path.resolve() not in included_files]


def read_snippet(text: str, path: Path) -> Document:
    """Read a short string, such as "*over* 5%", into a document.

    The file at `path` is not opened. Its suffix says in which format `text` is written.
    """
    document = Document(path, disk=EmptyDisk())
    _read_text(text, document)
    document.finish()
    return document


def _cached_document(path: Path, reports_folder: Path | None) -> Document | None:
    """Return the cached document for this path, or None if the file has to be read.

    A cached document is of no use if its files have changed. Nor is it if it was read for another
    `reports_folder`, since that decides which included files are skipped.
    """
    document = _last_read.get((Path.cwd(), path))
    if document is None or document.reports_folder != reports_folder:
        return None
    return document if document.disk.is_unchanged() else None


def _replace_cache(documents: list[Document]) -> None:
    """Cache these documents for later calls, and forget any that were cached before."""
    _last_read.clear()
    for document in documents:
        _last_read[Path.cwd(), document.path] = document


def _read_document(path: Path, reports_folder: Path | None) -> Document:
    """Read a file from the disk, with all the files that it includes."""
    document = Document(path, reports_folder)
    if is_notebook(path):
        from pytest_claims.texts.notebook import read_notebook

        read_notebook(document.disk.read_notebook(path), document)
    else:
        _read_text(document.read_file(path), document)
    document.finish()
    return document


def _read_text(text: str, document: Document) -> None:
    """Add a text to the document, in the format of its suffix. An unknown one means Markdown."""
    # Each reader loads a parsing library, so it is imported only for a text that needs it.
    if is_latex(document.path):
        from pytest_claims.texts.latex.reader import LatexReader

        LatexReader(document).read(text)
    elif is_plain_text(document.path):
        _read_plain_text(text, document)
    else:
        from pytest_claims.texts.markdown.reader import MarkdownReader

        MarkdownReader(document).read_main_file(text)


def _read_plain_text(text: str, document: Document) -> None:
    """Add a plain text to the document, with a new paragraph after each blank line."""
    text = text.removeprefix("\N{BYTE ORDER MARK}")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    line = 1
    for paragraph_or_gap in _BLANK_LINES.split(text):
        is_paragraph = bool(paragraph_or_gap.strip())
        if is_paragraph:
            document.write(paragraph_or_gap, TextStyle(), FileLine(document.path, line))
            document.end_paragraph()
        line += paragraph_or_gap.count("\n")
