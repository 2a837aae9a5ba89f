"""Records on disk: one file, or a history, which is a folder with a record for each run."""

import json
import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pytest_claims import atomic
from pytest_claims.record import FORMAT, Check, Record, TableEntry
from pytest_claims.record.upgrade import upgraded


class RecordError(Exception):
    """A file is not a record that this release can read."""


def dumps(record: Record) -> str:
    # The standard encoder escapes what UTF-8 can't hold, such as a file name's lone surrogates.
    return json.dumps(msgspec.to_builtins(record), allow_nan=False, indent=1) + "\n"


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return value


def loads(data: bytes | str) -> Record:
    """Given bytes, a byte order mark and UTF-16 or UTF-32 are recognised."""
    try:
        raw = json.loads(data, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError) as error:
        raise RecordError(f"truncated, or not strict JSON ({error})") from None
    version = raw.get("format") if isinstance(raw, dict) else None
    if type(version) is not int or version < 1:
        raise RecordError('not a pytest-claims record: it has no "format" number')
    if version > FORMAT:
        raise RecordError(f"in format {version}, newer than {FORMAT}: upgrade pytest-claims")
    try:
        record = msgspec.convert(raw, Record)
    except msgspec.ValidationError as error:
        raise RecordError(f"not a pytest-claims record: {error}") from None
    if record.run.started:
        record.run.started = _in_utc(record.run.started)
    for claim in record.claims:
        claim.key = claim.key or claim.id
        claim.checks = [
            replace(check, key=check.key or f"{claim.key}#{check.label or position}")
            for position, check in enumerate(claim.checks, 1)
        ]
        for check in claim.checks:
            _refuse_contradictions(check)
        for table in claim.tables:
            _refuse_ragged(table)
        claim.checks = list(map(upgraded, claim.checks))
    return record


def _in_utc(started: str) -> str:
    """One spelling, so that runs sort by this text."""
    try:
        time = datetime.fromisoformat(started)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise RecordError(f"damaged: its start, {started!r}, is not an ISO 8601 time") from None
    return time.isoformat(timespec="milliseconds")


def _refuse_contradictions(check: Check) -> None:
    if len(check.seeds) != len(check.values):
        raise RecordError(f"damaged: {check.key} has not one value for each seed")
    if check.rows and (not check.rows.counts or len(check.rows.samples) not in (0, 2)):
        raise RecordError(f"damaged: {check.key} has recorded runs with no counts or odd samples")
    if (c := check.condition) and not len(c.sides) == len(c.names) == len(c.means) == 2:
        raise RecordError(f"damaged: the condition of {check.key} has not two sides")
    if check.has_inference and not 0 < check.alpha < 0.5:
        raise RecordError(f"damaged: {check.key} has an alpha of {check.alpha}")
    if check.bounds and not check.bounds[0] < check.bounds[1]:
        raise RecordError(f"damaged: {check.key} has the bounds {check.bounds}")


def _refuse_ragged(table: TableEntry) -> None:
    widths = {len(table.columns), len(table.best), *map(len, table.cells)}
    if len(widths) > 1 or len(table.cells) != len(table.rows) or not table.rows:
        raise RecordError(f"damaged: the table {table.key} has rows of different lengths")


def load(path: Path) -> Record:
    try:
        return loads(path.read_bytes())
    except OSError as error:
        raise RecordError(f"{path} can't be read: {error.strerror}") from None
    except RecordError as error:
        raise RecordError(f"{path} is {error}") from None


@dataclass(frozen=True)
class History:
    """The records of a folder, and a sentence on each file there that is not one."""

    records: list[Record]  # oldest first
    unreadable: list[str]


def save_night(record: Record, folder: Path) -> None:
    """The run's random id is in the name, so a run can only ever replace its own file."""
    folder.mkdir(parents=True, exist_ok=True)
    when = re.sub(r"[-:]", "", record.run.started[:19])
    atomic.write(folder / f"{when}Z-{record.run.id}.json", dumps(record))


def read_history(folder: Path) -> History:
    records: dict[str, Record] = {}
    unreadable = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() == ".json":
            try:
                record = load(path)
            except RecordError as error:
                unreadable.append(str(error).replace(str(path), path.name))
                continue
            for claim in record.claims:
                claim.figures = []  # most of a record's size, and no part of a trend
            records[record.run.id or path.name] = record  # a copy is not a second night
    return History(sorted(records.values(), key=lambda record: record.run.started), unreadable)
