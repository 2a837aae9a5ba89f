"""Choosing the reader for a file."""

import re
from collections.abc import Iterable
from pathlib import Path

from pytest_claims.texts.document import Document, Place, Style
from pytest_claims.texts.files import PLAIN_SUFFIXES, is_latex, read_text


def read_documents(paths: Iterable[Path]) -> list[Document]:
    """Without any file that another of them includes."""
    distinct = {path.resolve(): path for path in paths}
    documents = {real: parse(read_text(path), path) for real, path in distinct.items()}
    included = {file for real, each in documents.items() for file in each.files if file != real}
    return [document for real, document in documents.items() if real not in included]


def parse(text: str, path: Path) -> Document:
    """Each parser is imported only for a text that needs it."""
    document = Document(path, {path.resolve(): text})
    if is_latex(path):
        from pytest_claims.texts.latex import LatexReader

        LatexReader(document).read(text)
    elif path.suffix.lower() in PLAIN_SUFFIXES:
        _read_plain(text, document)
    else:
        from pytest_claims.texts.markdown import read_markdown

        read_markdown(text, document)
    return document.finish()


def _read_plain(text: str, document: Document) -> None:
    line = 1
    for part in re.split(r"(\n\s*\n)", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))):
        document.write(part, Style(), Place(document.path, line))
        document.end_paragraph()
        line += part.count("\n")
