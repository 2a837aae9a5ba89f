"""A text as its reader sees it, in one form for plain text, Markdown and LaTeX."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pytest_claims.errors import ClaimError

MAX_NESTING = 100

# The block that text opens by itself, if it stands directly in one of these. None is the top level.
_IMPLIED = {None: "p", "ul": "li", "ol": "li", "table": "tr", "tr": "td"}


class Place(NamedTuple):
    """A line of a file."""

    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}"


@dataclass(eq=False)
class Marker:
    """A request for a value of the record. `written` stands from `start` on in its file."""

    place: Place
    name: str = ""
    start: int = 0
    written: str = ""
    in_math: bool = False
    problem: str | None = None  # if it is malformed


class Style(NamedTuple):
    """How a run of text is shown."""

    tags: frozenset[str] = frozenset()  # of HTML: em, strong, code, del
    marker: Marker | None = None  # whose value it is
    is_wording: bool = True  # False for struck text, raw tags and references: no phrase matches

    def with_tag(self, tag: str) -> "Style":
        return Style(self.tags | {tag}, self.marker, self.is_wording and tag != "del")


class Run(NamedTuple):
    """Text in one style."""

    text: str
    style: Style
    place: Place

    def is_continued_by(self, other: "Run") -> bool:
        """A long run is not, since joining copies it."""
        path, line = self.place
        is_alike = len(self.text) < 2000 and self.style == other.style
        return is_alike and other.place == (path, line + self.text.count("\n"))


class Tag(NamedTuple):
    """The start or the end of a block, by its name in HTML."""

    name: str
    is_start: bool


Block = list[Run | Tag]  # a paragraph, heading, list or table, with all that is nested in it


@dataclass
class Document:
    """What the readers of the formats build, block by block."""

    path: Path
    files: dict[Path, str] = field(default_factory=dict)  # each one's text, by its real path
    markers: list[Marker] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    open_tags: list[str] = field(default_factory=list)

    @property
    def innermost(self) -> str | None:
        return self.open_tags[-1] if self.open_tags else None

    def open(self, tag: str) -> None:
        self.end_paragraph()
        if self.open_tags and tag not in ("li", "tr", "td", "th"):
            self.enter_implied()
        if len(self.open_tags) >= MAX_NESTING:
            raise too_deep(self.path)
        if not self.open_tags:
            self.blocks.append([])
        self.open_tags.append(tag)
        self.blocks[-1].append(Tag(tag, is_start=True))

    def close(self, tag: str) -> None:
        """With all the blocks inside it. Does nothing if it is not open."""
        is_open = tag in self.open_tags
        while is_open:
            self.blocks[-1].append(Tag(closed := self.open_tags.pop(), is_start=False))
            is_open = closed != tag

    def close_inside(self, *containers: str) -> None:
        """All that is open within the innermost of these, if one of them is open."""
        if any(tag in self.open_tags for tag in containers):
            while self.innermost not in containers:
                self.close(self.open_tags[-1])

    def enter_implied(self) -> None:
        """Opens the paragraph, item or cell that text needs here."""
        while self.innermost in _IMPLIED:
            self.open(_IMPLIED[self.innermost])

    def end_paragraph(self) -> None:
        if self.innermost == "p":
            self.close("p")

    def write(self, text: str, style: Style, place: Place) -> None:
        if not text or (text.isspace() and self.innermost in _IMPLIED):
            return
        self.enter_implied()
        block, run = self.blocks[-1], Run(unicodedata.normalize("NFC", text), style, place)
        if isinstance(last := block[-1], Run) and last.is_continued_by(run):
            block[-1] = last._replace(text=last.text + run.text)
        else:
            block.append(run)

    def finish(self) -> "Document":
        while self.innermost:
            self.close(self.innermost)
        self.blocks = [b for b in self.blocks if any(isinstance(part, Run) for part in b)]
        return self


def too_deep(where: Path | Place) -> ClaimError:
    return ClaimError(f"{where} is nested beyond the limit of {MAX_NESTING} levels.")
