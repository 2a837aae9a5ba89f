"""`pytest-claims fill`: the numbers and tables in an author's text, from a record."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from shutil import copymode
from typing import NamedTuple

from pytest_claims import atomic
from pytest_claims.errors import ClaimError
from pytest_claims.record import Record
from pytest_claims.reports.fill_values import MarkerValues
from pytest_claims.texts.document import Marker
from pytest_claims.texts.files import LATEX_SUFFIXES, MARKDOWN_SUFFIXES
from pytest_claims.texts.formats import read_documents


class Stale(NamedTuple):
    """A marker whose text is not the record's."""

    line: int
    name: str
    was: str
    now: str


class Filled(NamedTuple):
    """A file's text as it should be."""

    path: Path
    text: str
    markers: int
    stale: list[Stale]


def fill(record: Record, paths: list[Path]) -> list[Filled]:
    """Writes nothing. Raises ClaimError if any marker can't be filled."""
    if not record.run.complete:
        raise ClaimError(f"The record is of an incomplete run. {' '.join(record.run.problems)}")
    for path in paths:
        if path.suffix.lower() not in (suffixes := MARKDOWN_SUFFIXES + LATEX_SUFFIXES):
            raise ClaimError(
                f"{path} is a kind of file that fill can't write safely. It takes Markdown and "
                f"LaTeX: {', '.join(suffixes)}."
            )
    texts: dict[Path, str] = {}
    markers: dict[Path, dict[int, Marker]] = defaultdict(dict)  # once, if a file is included twice
    for document in read_documents(paths):
        if not document.markers:
            raise ClaimError(f"{document.path} has no marker outside code and comments.")
        texts |= document.files
        for marker in document.markers:
            markers[marker.place.path.resolve()][marker.start] = marker
    values = MarkerValues(record)
    return [_filled(texts[file], found.values(), values) for file, found in markers.items()]


def write(files: list[Filled]) -> None:
    """No file is replaced before all the new ones have been written whole."""
    with ExitStack() as replacing:
        for file in (file for file in files if file.stale):
            path = file.path.resolve()  # a link stays a link
            if not os.access(path, os.W_OK):
                raise ClaimError(f"{file.path} is read-only.")
            temporary = replacing.enter_context(atomic.replacing(path))
            temporary.write_bytes(file.text.encode(errors="backslashreplace"))
            copymode(path, temporary)


def _filled(text: str, markers: Iterable[Marker], values: MarkerValues) -> Filled:
    pieces, stale, done = [], [], 0
    for marker in (ordered := sorted(markers, key=lambda marker: marker.start)):
        try:
            value = values.of(marker)
        except ClaimError as error:
            raise ClaimError(f"{marker.place}: {error}") from None
        if "\n" in value:
            value = value.replace("\n", _line_end(text, marker.start))
        if value != marker.written:
            stale.append(Stale(marker.place.line, marker.name.strip(), marker.written, value))
        pieces += [text[done : marker.start], value]
        done = marker.start + len(marker.written)
    return Filled(ordered[0].place.path, "".join([*pieces, text[done:]]), len(ordered), stale)


def _line_end(text: str, position: int) -> str:
    """The one before the marker's line, or else the file's first."""
    if (last := text.rfind("\n", 0, position)) >= 0:
        return "\r\n" if text[last - 1 : last] == "\r" else "\n"
    first = re.search(r"\r\n?|\n", text)
    return first[0] if first else "\n"
