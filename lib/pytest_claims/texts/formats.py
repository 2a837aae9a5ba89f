"""Turning files into documents, each with the reader for its format."""

import re
from collections.abc import Iterable
from pathlib import Path

from pytest_claims.texts.document import Document, FileLine, TextStyle
from pytest_claims.texts.files import PLAIN_SUFFIXES, is_latex, read_text

# One or more blank lines. The brackets make `split` return them too, so that they can be counted.
_BLANK_LINES = re.compile(r"(\n\s*\n)")


def read_documents(paths: Iterable[Path]) -> list[Document]:
    """Read each file into a document, leaving out any file that another of them includes.

    Each passage is then read once, and a phrase in it is not taken for one that occurs twice.
    """
    distinct_paths = {path.resolve(): path for path in paths}
    documents = [parse(read_text(path), path) for path in distinct_paths.values()]
    included_files = _files_included_by(documents)
    return [document for document in documents if document.path.resolve() not in included_files]


def _files_included_by(documents: list[Document]) -> set[Path]:
    """Return the resolved paths of all the files that these documents include."""
    included_files: set[Path] = set()
    for document in documents:
        own_file = document.path.resolve()
        included_files |= document.files.keys() - {own_file}
    return included_files


def parse(text: str, path: Path) -> Document:
    """Read a text in the format that the suffix of `path` names. An unknown one means Markdown."""
    document = Document(path, files={path.resolve(): text})
    # Each reader loads a parsing library, so it is imported only for a text that needs it.
    if is_latex(path):
        from pytest_claims.texts.latex.reader import LatexReader

        LatexReader(document).read(text)
    elif path.suffix.lower() in PLAIN_SUFFIXES:
        _read_plain_text(text, document)
    else:
        from pytest_claims.texts.markdown.reader import read_markdown

        read_markdown(text, document)
    document.finish()
    return document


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
