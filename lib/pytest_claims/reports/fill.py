"""Writing a record's numbers and tables into an author's text, for `pytest-claims fill`.

There are two steps. `filled_files` works out the new text of every file, and changes none. `write`
then replaces the files. So one bad marker leaves all files as they were, and `--check` stops after
the first step. Only what a marker encloses is replaced, and every other byte is kept.

`fill_values.py` gives the value of each marker.
"""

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
from pytest_claims.reports.missing_results import why_results_are_missing
from pytest_claims.texts.document import Document, Marker
from pytest_claims.texts.files import LATEX_SUFFIXES, MARKDOWN_SUFFIXES, is_notebook
from pytest_claims.texts.formats import read_documents
from pytest_claims.texts.inclusion import MissingFileError

_LINE_END = re.compile(r"\r\n|\r|\n")


class StaleMarker(NamedTuple):
    """A marker that encloses something other than the record's value."""

    line: int
    name: str
    old_value: str  # what the file has
    new_value: str  # what the record gives


class FilledFile(NamedTuple):
    """A file with the record's values in all its markers, before it is written."""

    path: Path
    text: str
    marker_count: int
    stale: list[StaleMarker]  # the markers whose value has changed


class _FilledMarker(NamedTuple):
    """A marker with the value that the record gives it."""

    marker: Marker
    new_value: str


def filled_files(record: Record, paths: list[Path]) -> list[FilledFile]:
    """Work out each file's text with the record's values in its markers. Nothing is written yet.

    This covers the files at `paths`, and any that they include. Pass the result to `write`.

    Raise a ClaimError if the run is incomplete, if a file is neither Markdown nor LaTeX, if a
    document has no marker, or if any marker can't be filled.
    """
    _refuse_incomplete_run(record)
    _refuse_other_formats(paths)
    documents = _read_texts(paths, record)
    for document in documents:
        _refuse_document_without_markers(document)

    texts = _text_of_each_file(documents)
    values = MarkerValues(record)
    filled = []
    for path, markers in _markers_of_each_file(documents).items():
        filled.append(_fill_file(texts[path], markers, values))
    return filled


def _read_texts(paths: list[Path], record: Record) -> list[Document]:
    """Read the texts. If an included file is missing, say why the run may not have written it."""
    try:
        return read_documents(paths)
    except MissingFileError as error:
        cause = why_results_are_missing(record)
        if cause is None:
            raise
        raise ClaimError(
            f"{error.problem} {cause} If no claim writes that file, correct its name or create it."
        ) from None


def _text_of_each_file(documents: list[Document]) -> dict[Path, str]:
    """Return the text of every file of these documents, by the file's resolved path."""
    texts: dict[Path, str] = {}
    for document in documents:
        texts.update(document.files)
    return texts


def _markers_of_each_file(documents: list[Document]) -> dict[Path, list[Marker]]:
    """Return the markers of every file that has any, by the file's resolved path.

    A file that is included twice is read twice, but each of its markers is listed only once.
    """
    markers_of_file = defaultdict(list)
    places_seen = set()
    for document in documents:
        for marker in document.markers:
            path = marker.place.path.resolve()
            if (path, marker.start) not in places_seen:
                places_seen.add((path, marker.start))
                markers_of_file[path].append(marker)
    return markers_of_file


def write(files: list[FilledFile]) -> None:
    """Replace each file that has a stale marker with its new text, keeping its permissions.

    Each text is first written to a temporary file, and no file is replaced until all are written.
    Raise a ClaimError if one of the files is read-only.
    """
    stale_files = [file for file in files if file.stale]
    with ExitStack() as replacements:
        for file in stale_files:
            real_path = file.path.resolve()  # replace what a link points to, and not the link
            _refuse_read_only(file.path)
            # The temporary file moves into place when the `with` block ends without an error.
            temporary = replacements.enter_context(atomic.replacing(real_path))
            # What UTF-8 can't hold, such as a lone surrogate, is written as an escape.
            temporary.write_bytes(file.text.encode(errors="backslashreplace"))
            copymode(real_path, temporary)


def _refuse_read_only(path: Path) -> None:
    """Raise a ClaimError if the file is read-only.

    `write` moves a new file over the old one, which the system may allow even if that is read-only.
    """
    if not os.access(path, os.W_OK):
        raise ClaimError(
            f"{path} is read-only, so no file was changed. Make it writable, and run fill again."
        )


def _refuse_incomplete_run(record: Record) -> None:
    """Raise a ClaimError if the run broke off, since its numbers may be missing or unfinished."""
    if not record.run.complete:
        sentences = [
            "The record is of an incomplete run.",
            *record.run.problems,
            "Run the claims to the end, and fill from that record.",
        ]
        raise ClaimError(" ".join(sentences))


def _refuse_other_formats(paths: list[Path]) -> None:
    """Raise a ClaimError unless each file is Markdown or LaTeX, for which values can be escaped."""
    suffixes = MARKDOWN_SUFFIXES + LATEX_SUFFIXES
    for path in paths:
        if is_notebook(path):
            raise ClaimError(
                f"{path} is a notebook, which fill does not write. Claims can still cite it. To "
                "have its numbers filled, keep it as MyST (.md) or Quarto (.qmd)."
            )
        if path.suffix.lower() not in suffixes:
            raise ClaimError(
                f"{path} is a kind of file that fill can't write safely. It takes Markdown and "
                f"LaTeX: {', '.join(suffixes)}."
            )


def _refuse_document_without_markers(document: Document) -> None:
    """Raise a ClaimError if the document has nothing to fill."""
    if not document.markers:
        raise ClaimError(
            f"{document.path} has no marker outside code and comments. Mark each value with "
            r"<!-- claim: label -->?<!-- /claim --> in Markdown, or \claim{label}{?} in LaTeX."
        )


def _fill_file(text: str, markers: Iterable[Marker], values: MarkerValues) -> FilledFile:
    """Put the record's value into each marker of one file's text, and list the stale markers."""
    in_order = sorted(markers, key=lambda marker: marker.start)
    filled = [_FilledMarker(marker, _value_for(marker, text, values)) for marker in in_order]
    path_as_given = in_order[0].place.path  # messages show this one, and not the resolved path
    return FilledFile(
        path=path_as_given,
        text=_with_values_replaced(text, filled),
        marker_count=len(filled),
        stale=_stale_markers(filled),
    )


def _with_values_replaced(text: str, filled: list[_FilledMarker]) -> str:
    """Return the text with each marker's new value in place of its old one.

    `filled` must have the markers in the order in which they stand in the text.
    """
    pieces = []
    copied_up_to = 0
    for marker, new_value in filled:
        old_value = marker.written
        pieces.append(text[copied_up_to : marker.start])
        pieces.append(new_value)
        copied_up_to = marker.start + len(old_value)
    pieces.append(text[copied_up_to:])
    return "".join(pieces)


def _stale_markers(filled: list[_FilledMarker]) -> list[StaleMarker]:
    """List the markers whose new value differs from what the file has."""
    stale = []
    for marker, new_value in filled:
        old_value = marker.written
        if new_value != old_value:
            stale.append(StaleMarker(marker.place.line, marker.name.strip(), old_value, new_value))
    return stale


def _value_for(marker: Marker, text: str, values: MarkerValues) -> str:
    """Return the record's value for a marker, with the same kind of line ends as the file's text.

    If the record has none, raise a ClaimError that names the marker's file and line.
    """
    try:
        value = values.value_of(marker)
    except ClaimError as error:
        raise ClaimError(f"{marker.place}: {error}") from None
    if "\n" in value:
        value = value.replace("\n", _line_end_near(text, marker.start))
    return value


def _line_end_near(text: str, position: int) -> str:
    """Return the line end that the text uses at this position, since a file may mix several kinds.

    That is the last LF or CRLF before the position. Failing that, it is the text's first line end
    of any kind, or LF if it has none.
    """
    last_line_feed = text.rfind("\n", 0, position)
    if last_line_feed >= 0:
        character_before = text[last_line_feed - 1] if last_line_feed > 0 else ""
        return "\r\n" if character_before == "\r" else "\n"
    first_line_end = _LINE_END.search(text)
    return first_line_end[0] if first_line_end else "\n"
