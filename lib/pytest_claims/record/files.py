"""Reading and writing records: one file, or a history, which is a folder with one for each run.

A record may be years old, or may have been edited or cut short. So reading checks it, and raises a
`RecordError` that names the file. Otherwise the damage would show as a crash in some report.
"""

import json
import math
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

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
    """Read a record from JSON, or raise a RecordError whose message calls the data by this name.

    Bytes may be in UTF-8, UTF-16 or UTF-32, with or without a byte order mark. The run's start
    is rewritten in UTC. If a record of an older release lacks fields that follow from the rest,
    such as the record keys, they are filled in.
    """
    record = _parse(data, name)
    try:
        if record.run.started:
            record.run.started = _in_utc(record.run.started)
        for claim in record.claims:
            _fill_in_keys(claim)
            _refuse_damaged_claim(claim)
            claim.checks = [upgraded(check) for check in claim.checks]
    except _Damage as damage:
        raise RecordError(f"{name} is damaged: {damage}. {_ADVICE_ON_DAMAGE}") from None
    return record


def _parse(data: bytes | str, name: str) -> Record:
    """Turn JSON into a record with the right format and types, and note which fields it lacks."""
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
    absent_now = absent_fields(record, content)
    absent_earlier = record.run.absent_fields  # if an old record was opened and then saved again
    record.run.absent_fields = sorted({*absent_earlier, *absent_now})
    return record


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
    """Give a record key to the claim and to each of its checks, wherever the file has none."""
    claim.key = claim.key or claim.id
    for index, check in enumerate(claim.checks):
        if not check.key:
            label_or_position = check.label or index + 1
            claim.checks[index] = replace(check, key=f"{claim.key}#{label_or_position}")


def _refuse_damaged_claim(claim: ClaimEntry) -> None:
    """Raise `_Damage` if one of the claim's checks, tables or curves contradicts itself."""
    for check in claim.checks:
        _refuse_contradictory_check(check)
    for curve in claim.curves:
        _refuse_damaged_curve(curve, claim)
    for table in claim.tables:
        _refuse_ragged_table(table)
        _refuse_ranking_of_other_rows(table)


def _refuse_contradictory_check(check: Check) -> None:
    """Raise `_Damage` if the check's fields have the right types but can't all be true."""
    name = f"the check {check.key}"
    if len(check.seeds) != len(check.values):
        raise _Damage(f"{name} has {len(check.values)} values for {len(check.seeds)} seeds")
    recorded = check.counted_rows
    if recorded and not recorded.counts:
        raise _Damage(f"{name} lacks the count of its recorded runs")
    if recorded and len(recorded.samples) not in (0, 2):  # none if paired, two if independent
        raise _Damage(f"{name} has independent samples, but not two")
    if check.condition and not _has_two_sides(check.condition):
        raise _Damage(f"the condition of {name} does not have two sides")
    if check.has_inference and not 0 < check.alpha < 0.5:  # without a statistical test, it is 0
        raise _Damage(f"{name} has an alpha of {check.alpha}, which is not between 0 and 0.5")
    if check.bounds and not check.bounds[0] < check.bounds[1]:
        raise _Damage(f"{name} has the bounds {check.bounds}, of which the first is not the lower")


def _has_two_sides(condition: ConditionEntry) -> bool:
    """Tell whether a condition such as `a > b` has the code, name and mean of just two sides."""
    return len(condition.sides) == len(condition.names) == len(condition.means) == 2


def _refuse_damaged_curve(curve: CurveEntry, claim: ClaimEntry) -> None:
    """Raise `_Damage` unless the curve has whole lines, whose points lie on one kind of x axis."""
    name = f"the curve {curve.key}"
    check_keys = {check.key for check in claim.checks}
    line_keys = {line.key for line in curve.lines}  # each names the check of a line's last point
    if not line_keys or not line_keys <= check_keys:
        raise _Damage(f"{name} lacks its lines or their checks")
    for line in curve.lines:
        if not _has_whole_points(line):
            raise _Damage(f"{name} lacks some numbers of its line {line.name!r}")
    is_name_by_point = [isinstance(x, str) for line in curve.lines for x in line.x]
    if any(is_name_by_point) and not all(is_name_by_point):
        raise _Damage(f"{name} has points both at numbers and at names")


def _has_whole_points(line: CurveLine) -> bool:
    """Tell whether a line has points, and each of its lists has an item for every point."""
    point_count = len(line.x)
    return point_count > 0 and all(len(numbers) == point_count for numbers in line.lists)


def _refuse_ragged_table(table: TableEntry) -> None:
    """Raise `_Damage` unless the table has some rows, and a place for a cell in each column."""
    if not table.rows or len(table.cells) != len(table.rows):
        raise _Damage(f"the table {table.key} lacks some of its rows or their names")
    # Each row of cells has one item for each column, and so have `columns` and `best`.
    widths = {len(row) for row in table.cells} | {len(table.columns), len(table.best)}
    if len(widths) > 1:
        raise _Damage(f"the table {table.key} has rows of different lengths")
    if not table.columns:
        raise _Damage(f"the table {table.key} has no columns")


def _refuse_ranking_of_other_rows(table: TableEntry) -> None:
    """Raise `_Damage` if the table has a ranking that is not of exactly its two or more rows."""
    if table.ranking is None:
        return
    rows = set(table.rows)
    are_all_ranked = len(rows) >= 2 and set(table.ranking.mean_ranks) == rows
    bars = table.ranking.joined  # each lists the names of the rows that it joins
    do_bars_join_known_rows = all(bar and set(bar) <= rows for bar in bars)
    if not are_all_ranked or not do_bars_join_known_rows:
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
    """Read every JSON file in a folder as a record. Figures and the values of curves are dropped.

    Copies of one run count as one night. A file that can't be read only gets a message in
    `History.unreadable`, so that one bad night does not hide all the others.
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
        run_id = record.run.id or path.name  # records without an id must not pass for copies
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
