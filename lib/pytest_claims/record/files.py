"""Reading and writing records: one file, or a history, which is a folder with one for each run.

A record may be years old, or may have been edited or cut short. So reading checks it, and raises a
`RecordError` that names the file. Otherwise the damage would show as a crash in some report.
"""

import json
import math
from collections.abc import Sized
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from pytest_claims import atomic
from pytest_claims.record.absent import absent_fields
from pytest_claims.record.checks import Check, ConditionEntry
from pytest_claims.record.claims import ClaimEntry
from pytest_claims.record.curves import CurveEntry, CurveLine
from pytest_claims.record.schema import FORMAT, Record
from pytest_claims.record.tables import TableEntry
from pytest_claims.record.upgrade import upgraded

_ADVICE_ON_DAMAGE = "Use an intact copy, or run the claims again for a new record."
_ADVICE_ON_OTHER_FILE = "A record is the report.json that a run of the claims writes."


class RecordError(Exception):
    """A file is not a record that this release can read."""


class _Damage(Exception):
    """A record's fields contradict each other. The text says how, and lacks the file's name."""


@dataclass(frozen=True)
class History:
    """What a history's folder holds."""

    records: list[Record]  # the oldest first
    unreadable: list[str]  # a message on each JSON file that could not be read as a record


def dumps(record: Record) -> str:
    """Return the text of `report.json` for a record."""
    # Unlike msgspec's encoder, the standard one escapes what UTF-8 can't hold, such as the lone
    # surrogates in an odd file name.
    return json.dumps(msgspec.to_builtins(record), allow_nan=False, indent=1) + "\n"


def load(path: Path) -> Record:
    """Read a record from a file, or raise a RecordError."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise RecordError(
            f"{path} can't be read: {error.strerror}. Check its name and its permissions."
        ) from None
    return loads(data, name=str(path))


def loads(data: bytes | str, name: str = "The text") -> Record:
    """Read a record from JSON, or raise a RecordError.

    `name` is what an error calls the data, such as the path of its file. Bytes may be in UTF-8,
    UTF-16 or UTF-32, with or without a byte order mark.

    The run's start is rewritten in UTC. If a record of an older release lacks fields that follow
    from the rest, such as the record keys, they are filled in.
    """
    record = _parse(data, name)
    try:
        _check_and_complete(record)
    except _Damage as damage:
        raise RecordError(f"{name} is damaged: {damage}. {_ADVICE_ON_DAMAGE}") from None
    return record


def _check_and_complete(record: Record) -> None:
    """Bring a freshly parsed record up to date in place, or raise `_Damage` if it is damaged."""
    if record.run.started:
        record.run.started = _in_utc(record.run.started)
    for claim in record.claims:
        _fill_in_keys(claim)  # first, because messages on damage name a check by its key
        _refuse_damaged_claim(claim)
        claim.checks = [upgraded(check) for check in claim.checks]


def _parse(data: bytes | str, name: str) -> Record:
    """Turn JSON into a `Record`, or raise a RecordError for bad syntax, format or types."""
    try:
        content = json.loads(data, parse_constant=_finite_float, parse_float=_finite_float)
    except (ValueError, RecursionError) as error:
        raise RecordError(
            f"{name} is truncated, or not strict JSON ({error}). {_ADVICE_ON_DAMAGE}"
        ) from None

    _refuse_unknown_format(content, name)
    try:
        # This also refuses an unknown value of a `Literal`, such as a verb of a later release.
        record = msgspec.convert(content, Record)
    except msgspec.ValidationError as error:
        raise RecordError(
            f"{name} is not a pytest-claims record: {error}. {_ADVICE_ON_OTHER_FILE}"
        ) from None
    _note_absent_fields(record, content)
    return record


def _note_absent_fields(record: Record, content: dict[str, Any]) -> None:
    """Add the fields that the parsed JSON `content` lacks to the record's `run.absent_fields`.

    That list may have names already. An old record that was opened and then saved again has every
    field in its JSON, and only this list still says which of them are mere defaults.
    """
    record.run.absent_fields = sorted({*record.run.absent_fields, *absent_fields(record, content)})


def _refuse_unknown_format(content: object, name: str) -> None:
    """Raise a RecordError unless the parsed JSON has a "format" that this release can read."""
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:  # isinstance would let True pass
        raise RecordError(
            f'{name} is not a pytest-claims record: it has no "format" number. '
            f"{_ADVICE_ON_OTHER_FILE}"
        )
    if version > FORMAT:
        raise RecordError(
            f"{name} is in format {version}, newer than {FORMAT}. Upgrade pytest-claims to read it."
        )


def _finite_float(text: str) -> float:
    """Read a number of the JSON, and raise a ValueError for one such as NaN, Infinity or 1e999."""
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(f"{text} is not a finite number")
    return value


def _in_utc(started: str) -> str:
    """Rewrite an ISO 8601 time in UTC and to the millisecond, so that runs sort by this text."""
    try:
        time = datetime.fromisoformat(started)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise _Damage(f"its start, {started!r}, is not an ISO 8601 time") from None
    return time.isoformat(timespec="milliseconds")


def _fill_in_keys(claim: ClaimEntry) -> None:
    """Give a record key to the claim and to each of its checks, wherever the file has none.

    A check's key is such as "test_gain#accuracy" if it has a label. Otherwise it has the check's
    position from 1, as in "test_gain#2".
    """
    claim.key = claim.key or claim.id
    for index, check in enumerate(claim.checks):
        if not check.key:
            label_or_position = check.label or str(index + 1)
            claim.checks[index] = replace(check, key=f"{claim.key}#{label_or_position}")


def _refuse_damaged_claim(claim: ClaimEntry) -> None:
    """Raise `_Damage` if one of the claim's checks, tables or curves contradicts itself."""
    for check in claim.checks:
        _refuse_contradictory_check(check)
    for curve in claim.curves:
        _refuse_damaged_curve(curve, claim)
    for table in claim.tables:
        _refuse_ragged_table(table)
        _refuse_damaged_ranking(table)


def _refuse_contradictory_check(check: Check) -> None:
    """Raise `_Damage` if the check's fields have the right types but can't all be true."""
    name = f"the check {check.key}"
    if len(check.seeds) != len(check.values):
        raise _Damage(f"{name} has {len(check.values)} values for {len(check.seeds)} seeds")
    if check.counted_rows:
        if not check.counted_rows.counts:
            raise _Damage(f"{name} lacks the count of its recorded runs")
        if check.has_independent_samples and len(check.counted_rows.samples) != 2:
            raise _Damage(f"{name} has independent samples, but not two")
    if check.condition and not _has_two_sides(check.condition):
        raise _Damage(f"the condition of {name} does not have two sides")
    is_alpha_valid = 0 < check.alpha < 0.5
    if check.has_inference and not is_alpha_valid:  # a check with no statistical test has alpha 0
        raise _Damage(f"{name} has an alpha of {check.alpha}, which is not between 0 and 0.5")
    if check.bounds and not check.bounds[0] < check.bounds[1]:
        raise _Damage(f"{name} has the bounds {check.bounds}, of which the first is not the lower")


def _has_two_sides(condition: ConditionEntry) -> bool:
    """Tell whether a condition such as `a > b` has the code, name and mean of just two sides."""
    return len(condition.sides) == len(condition.names) == len(condition.means) == 2


def _refuse_damaged_curve(curve: CurveEntry, claim: ClaimEntry) -> None:
    """Raise `_Damage` unless the curve has lines, and all of these hold.

    - Each line has its check among the claim's checks. That check measures the line's last point.
    - No line lacks a number of any point.
    - The points lie either all at numbers, such as epochs, or all at names, such as data sets.
    """
    name = f"the curve {curve.key}"
    check_keys = {check.key for check in claim.checks}
    has_check_for_each_line = all(line.key in check_keys for line in curve.lines)
    if not curve.lines or not has_check_for_each_line:
        raise _Damage(f"{name} lacks its lines or their checks")
    for line in curve.lines:
        if not _has_numbers_for_each_point(line):
            raise _Damage(f"{name} lacks some numbers of its line {line.name!r}")
    all_x = [x for line in curve.lines for x in line.x]
    has_names = any(isinstance(x, str) for x in all_x)
    has_numbers = any(not isinstance(x, str) for x in all_x)
    if has_names and has_numbers:
        raise _Damage(f"{name} has points both at numbers and at names")


def _has_numbers_for_each_point(line: CurveLine) -> bool:
    """Tell whether a line has any points, and a mean, a deviation and so on for each of them."""
    point_count = len(line.x)
    return point_count > 0 and all(len(numbers) == point_count for numbers in line.lists)


def _refuse_ragged_table(table: TableEntry) -> None:
    """Raise `_Damage` unless the table's cells form a full grid of its rows by its columns."""
    if not table.rows or len(table.cells) != len(table.rows):
        raise _Damage(f"the table {table.key} lacks some of its rows or their names")
    lists_by_column: list[Sized] = [*table.cells, table.best]  # each needs one item for each column
    if any(len(items) != len(table.columns) for items in lists_by_column):
        raise _Damage(f"the table {table.key} has rows of different lengths")
    if not table.columns:
        raise _Damage(f"the table {table.key} has no columns")


def _refuse_damaged_ranking(table: TableEntry) -> None:
    """Raise `_Damage` if the table has a ranking that does not fit its rows.

    A ranking needs two or more rows and a mean rank for each, and may name no other row.
    """
    if table.ranking is None:
        return
    rows = set(table.rows)
    ranked_rows = set(table.ranking.mean_ranks)
    bars = table.ranking.joined  # each lists the names of the rows that it joins
    has_bad_bar = any(not bar or not rows.issuperset(bar) for bar in bars)
    if len(rows) < 2 or ranked_rows != rows or has_bad_bar:
        raise _Damage(f"the ranking of the table {table.key} does not fit its rows")


def save_night(record: Record, folder: Path) -> None:
    """Add a record to the history in this folder, under a name such as 20260131T030000Z-ID.json.

    The run's random id is in the name, so a run can only ever replace its own file.
    """
    folder.mkdir(parents=True, exist_ok=True)
    to_the_second = record.run.started[: len("YYYY-MM-DDThh:mm:ss")]
    timestamp = to_the_second.replace("-", "").replace(":", "")
    atomic.write(folder / f"{timestamp}Z-{record.run.id}.json", dumps(record))


def read_history(folder: Path) -> History:
    """Read every JSON file in a folder as a record, and return the records in order of time.

    Figures and the values of curves are dropped, since no trend needs them. Two files with the same
    run count as one night. A file that can't be read only gets a message in `History.unreadable`,
    so that one bad night does not hide all the others.
    """
    records_by_id: dict[str, Record] = {}
    unreadable = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() != ".json":
            continue
        try:
            record = load(path)
        except RecordError as error:
            message_without_folder = str(error).replace(str(path), path.name)
            unreadable.append(message_without_folder)
            continue
        _drop_pictures(record)
        # A record without an id goes by its file's name, or all such records would count as one.
        run_id = record.run.id or path.name
        records_by_id[run_id] = record
    records = sorted(records_by_id.values(), key=lambda record: record.run.started)
    return History(records, unreadable)


def _drop_pictures(record: Record) -> None:
    """Remove the figures and the curves' values, which are most of a record and are in no trend."""
    for claim in record.claims:
        claim.figures = []
        claim.curves = [_without_values(curve) for curve in claim.curves]


def _without_values(curve: CurveEntry) -> CurveEntry:
    """Return a curve whose lines say only where their points lie along the x axis."""
    lines = [
        replace(line, means=[], sds=[], lows=[], highs=[], runs=[], diverged=[])
        for line in curve.lines
    ]
    return replace(curve, lines=lines)
