"""Picking the part of a file that MyST's {include} asks for with options such as `start-after`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pytest_claims.texts.document import FileLine
from pytest_claims.texts.inclusion import IncludeCommand

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_LINE_RANGE = re.compile(r"(?P<first>[1-9]\d{0,8})(?P<dash>-(?P<last>\d{0,9}))?")  # 3, 3-5 or 3-
_WHOLE_NUMBER = re.compile(r"-?\d{1,9}")


class Excerpt(NamedTuple):
    """A stretch of Markdown that is read by itself: a file, a part of one, or a notebook's cell."""

    text: str
    start: FileLine  # the line on which it starts
    offset: int = 0  # of its first character, in the text of its file

    def sliced(self, begin: int, end: int | None = None) -> "Excerpt":
        """Return `text[begin:end]` as an excerpt, with its own line and offset in the file."""
        lines_before = self.text.count("\n", 0, begin)
        return Excerpt(self.text[begin:end], self.start.below(lines_before), self.offset + begin)

    def lines(self, first: int | None, end: int | None) -> "Excerpt":
        """Return some of the lines, counted as in a slice: `lines(0, 2)` gives the first two."""
        chosen_lines = list(_LINE.finditer(self.text))[first:end]
        if not chosen_lines:
            return self.sliced(0, 0)
        return self.sliced(chosen_lines[0].start(), chosen_lines[-1].end())


def whole_file(text: str, path: Path) -> Excerpt:
    return Excerpt(text, FileLine(path, 1))


def chosen_excerpts(
    file: Excerpt, options: Mapping[str, str], command: IncludeCommand
) -> list[Excerpt]:
    """Return the parts of a file that an include's options choose, or else the whole file.

    Raise a ClaimError if an option is malformed, or names words that the file does not have.
    """
    if "lines" in options:
        return [
            _range_of_lines(file, part.strip(), command) for part in options["lines"].split(",")
        ]
    first_line = _line_number(options, "start-line", command)
    end_line = _line_number(options, "end-line", command)
    excerpt = file.lines(first_line, end_line)
    for name in ("start-after", "start-at", "end-before", "end-at"):
        if options.get(name):
            excerpt = _cut_at_words(excerpt, name, options[name], command)
    return [excerpt]


def _range_of_lines(file: Excerpt, written_range: str, command: IncludeCommand) -> Excerpt:
    """Return the lines of a range such as "3", "3-5" or "3-", where "3-" runs to the file's end.

    The range counts from 1 and includes its last line, so "3-5" is the slice [2:5].
    """
    line_range = _LINE_RANGE.fullmatch(written_range)
    if line_range is None:
        raise command.error(f"has the lines {written_range!r}. Write them as in 1,3,5-10.")
    first = int(line_range["first"])
    if not line_range["dash"]:
        return file.lines(first - 1, first)
    last = int(line_range["last"]) if line_range["last"] else None
    return file.lines(first - 1, last)


def _line_number(options: Mapping[str, str], name: str, command: IncludeCommand) -> int | None:
    """Return the value of `start-line` or `end-line`, which count from 0, or None if not given."""
    if name not in options:
        return None
    if not _WHOLE_NUMBER.fullmatch(options[name]):
        raise command.error(f"has the {name} {options[name]!r}. Give a whole number.")
    return int(options[name])


def _cut_at_words(excerpt: Excerpt, option: str, words: str, command: IncludeCommand) -> Excerpt:
    """Cut an excerpt where `words` first occur in it, and return the side that `option` asks for.

    With the text "a b c" and the words "b", "start-after" gives " c" and "end-at" gives "a b".
    """
    start = excerpt.text.find(words)
    if start < 0:
        raise command.error(
            f"has the {option} {words!r}, which is not in that file. Correct one of the two."
        )
    end = start + len(words)
    excerpts_by_option = {
        "start-after": excerpt.sliced(end),
        "start-at": excerpt.sliced(start),
        "end-before": excerpt.sliced(0, start),
        "end-at": excerpt.sliced(0, end),
    }
    return excerpts_by_option[option]
