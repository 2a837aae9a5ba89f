"""The files for a paper: which ones a record has, what they are called, and what they hold.

Each labelled figure, curve and table gets files that are named after its label. They are made from
the record alone, like every view. `files.py` writes them into the report's folder.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pytest_claims.record import ClaimEntry, CurveEntry, Figure, Record
from pytest_claims.reports import table_files
from pytest_claims.reports.curve_picture import curve_picture, curve_svg

Renderer = Callable[[], str | bytes]  # makes the content of one file

# File systems allow 255 bytes in a name, and a character can take four.
_MAX_STEM_LENGTH = 50
_UNSAFE_CHARACTERS = re.compile(r"[^\w-]+")
_DEVICE_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


@dataclass(frozen=True)
class PaperFile:
    """One file for a paper. Drawing is slow, so its content is made only by calling `render`."""

    name: str  # such as "training.pdf"
    label: str  # of the figure, curve or table
    claim_id: str
    render: Renderer


def paper_files(record: Record) -> list[PaperFile]:
    """List the record's files for a paper. If several would get the same name, none is listed."""
    files = []
    for with_same_name in _grouped_by_name(record):
        if len(with_same_name) == 1:
            files += with_same_name
    return files


def names_by_claim(record: Record) -> dict[str, list[str]]:
    """Return the names of each claim's files by the claim's id. A claim without any is absent."""
    names = defaultdict(list)
    for file in paper_files(record):
        names[file.claim_id].append(file.name)
    return dict(names)


def name_clashes(record: Record) -> list[str]:
    """Return a message for each set of labels that would get the same file, as "A b" and "a-b" do.

    Two labels usually clash in several files, such as the PDF and the SVG. Only the first is named.
    """
    messages = []
    labels_reported = set()
    for files in _grouped_by_name(record):
        labels = " and ".join(f"{file.label!r} in {file.claim_id}" for file in files)
        if len(files) > 1 and labels not in labels_reported:
            labels_reported.add(labels)
            messages.append(
                f"The labels {labels} would share the file {files[0].name}, so none of them got "
                "it. Give each a label that differs by more than case and punctuation."
            )
    return messages


def file_stem(label: str) -> str:
    """Turn a label into a file's name without its suffix: "Loss / epoch" gives "Loss-epoch".

    The name is safe on every system, in a link, and in LaTeX's `\\input`.
    """
    composed = unicodedata.normalize("NFC", label)  # an accent and its letter become one character
    stem = _UNSAFE_CHARACTERS.sub("-", composed).strip("-")[:_MAX_STEM_LENGTH]
    if _DEVICE_ON_WINDOWS.fullmatch(stem):
        return f"{stem}_"
    return stem or "unnamed"


def _grouped_by_name(record: Record) -> list[list[PaperFile]]:
    """Group the record's files by their names. Case is ignored, as on Windows and macOS."""
    groups = defaultdict(list)
    for claim in record.claims:
        for file in _files_of_claim(claim):
            groups[file.name.casefold()].append(file)
    return list(groups.values())


def _files_of_claim(claim: ClaimEntry) -> Iterator[PaperFile]:
    """Yield the claim's files. A claim that was skipped, or is an error, has nothing to publish."""
    if claim.verdict in (None, "error"):
        return
    for figure in claim.figures:
        yield from _named_files(figure.label, claim, _renderers_of_figure(figure))
    for curve in claim.curves:
        yield from _named_files(curve.label, claim, _renderers_of_curve(curve))
    for table in claim.tables:
        yield from _named_files(table.label, claim, table_files.renderers(table))


def _named_files(
    label: str | None, claim: ClaimEntry, renderer_by_suffix: dict[str, Renderer]
) -> Iterator[PaperFile]:
    """Yield a file for each suffix, named after the label. Without a label there are none."""
    if label:
        for suffix, renderer in renderer_by_suffix.items():
            yield PaperFile(file_stem(label) + suffix, label, claim.id, renderer)


def _renderers_of_figure(figure: Figure) -> dict[str, Renderer]:
    """Return functions that give the figure's PDF and SVG, which the record holds ready."""
    pdf = figure.pdf
    if pdf is None:  # only a labelled figure has a PDF, and only a labelled one gets any files
        return {}
    return {".pdf": lambda: pdf, ".svg": lambda: figure.svg}


def _renderers_of_curve(curve: CurveEntry) -> dict[str, Renderer]:
    """Return functions that draw the curve's PDF and its SVG."""
    return {".pdf": lambda: curve_picture(curve).pdf(), ".svg": lambda: curve_svg(curve)}
