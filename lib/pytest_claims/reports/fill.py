"""`pytest-claims fill`: the numbers and tables in an author's text, from a record."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from difflib import get_close_matches
from pathlib import Path
from shutil import copymode
from typing import NamedTuple

from pytest_claims import atomic
from pytest_claims.errors import ClaimError
from pytest_claims.record import Record
from pytest_claims.reports.fill_values import Item, Target, value_of
from pytest_claims.texts import markers
from pytest_claims.texts.files import is_latex, read_text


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


def fill(record: Record, paths: Iterable[Path]) -> list[Filled]:
    """Writes nothing. Raises ClaimError if any marker can't be filled."""
    if not record.run.complete:
        raise ClaimError(f"The record is of an incomplete run. {' '.join(record.run.problems)}")
    targets = _targets(record)
    distinct = {path.resolve(): path for path in paths}.values()
    return [_filled(path, lambda name: _look_up(targets, name)) for path in distinct]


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


def _targets(record: Record) -> dict[str, list[Target]]:
    """By label and by key."""
    found: dict[str, list[Target]] = defaultdict(list, {"*": [Target("*", None, record)]})
    for claim in record.claims:
        items: list[Item] = [*claim.checks, *claim.tables]
        found[" ".join(claim.key.split())].append(Target(claim.key, claim, claim))
        for item in items:
            for name in {item.key, item.label or item.key}:
                found[" ".join(name.split())].append(Target(item.key, claim, item))
    return found


def _look_up(targets: dict[str, list[Target]], asked: str) -> tuple[Target, str]:
    """The target, and the part of it that is asked for."""
    name, part = " ".join(asked.replace("\\|", "|").split()), ""
    if name not in targets and "|" in name:
        name, _, part = (piece.strip() for piece in name.rpartition("|"))
    if name not in targets:
        guess = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, targets, 1))
        raise ClaimError(f"the record has no label or key {name!r}.{guess}")
    if len(found := targets[name]) > 1:
        keys = ", ".join(target.key for target in found[:5])
        raise ClaimError(f"the label {name!r} is ambiguous. Use one of the keys {keys}.")
    return found[0], part


def _filled(path: Path, look_up: Callable[[str], tuple[Target, str]]) -> Filled:
    text, latex = read_text(path), is_latex(path)
    try:
        found = list((markers.in_latex if latex else markers.in_markdown)(text))
    except markers.BadMarker as error:
        raise ClaimError(f"{path}, {error}") from None
    pieces, stale, done, line = [], [], 0, 1
    for name, start, end, _ in found:
        line += text.count("\n", done, start)
        try:
            value = value_of(*look_up(name), latex)
        except ClaimError as error:
            raise ClaimError(f"{path}, line {line}: {error}") from None
        if "\n" in value:
            value = value.replace("\n", _line_end(text, start))
        if value != (was := text[start:end]):
            stale.append(Stale(line, name.strip(), was, value))
        pieces += [text[done:start], value]
        done, line = end, line + was.count("\n")
    return Filled(path, "".join([*pieces, text[done:]]), len(found), stale)


def _line_end(text: str, position: int) -> str:
    """The one before the marker's line, or else the file's first."""
    if (last := text.rfind("\n", 0, position)) >= 0:
        return "\r\n" if text[last - 1 : last] == "\r" else "\n"
    first = re.search(r"\r\n?|\n", text)
    return first[0] if first else "\n"
