"""The record of a run, `report.json`: its schema, and how it is written and read.

Stored records are users' data. A new field needs a default, and no field may change its meaning.
"""

import json
import math
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

FORMAT = 1

Verdict = Literal["supported", "refuted", "inconclusive", "error"]
Number = float | Literal["nan", "inf", "-inf"]
Ends = tuple[float | None, float | None]


class RecordError(Exception):
    """A file is not a record that this release can read."""


class Experiment(Struct, kw_only=True):
    call: str
    unshared: str | None = None
    seconds: float = 0.0


class Check(Struct, kw_only=True):
    key: str = ""
    label: str | None = None
    verb: Literal["greater", "less", "equal", "usually", "reproduces"]
    verdict: Verdict | None
    region: Ends = (None, None)
    alpha: float = 0.0
    estimate: Number | None = None
    interval: Ends = (None, None)
    rule: Literal["t", "betting"] | None = None
    resolution: float | None = None
    bounds: tuple[float, float] | None = None
    max_seeds: int | None = None
    more_seeds: int | None = None
    identical: bool = False
    printed: float | None = None
    sides: list[str] = []
    means: list[float] = []
    experiments: list[Experiment] = []
    seconds: float = 0.0
    error: str | None = None
    replay: str | None = None
    seeds: list[int] = []
    values: list[Number] = []

    @property
    def numbers(self) -> list[float]:
        """The finite values. Only the last value of a check that ended in an error can be other."""
        return [value for value in self.values if not isinstance(value, str)]

    @property
    def mean(self) -> float | None:
        return None if isinstance(self.estimate, str) else self.estimate


class Figure(Struct):
    caption: str
    svg: str


class Claim(Struct, kw_only=True):
    id: str
    key: str = ""
    statement: str = ""
    parameters: str | None = None
    section: str = ""
    marks: list[str] = []
    expect_refuted: str | None = None
    verdict: Verdict | None
    outcome: Literal["passed", "failed", "xfailed", "skipped", "not run"]
    message: str | None = None
    command: str = ""
    seconds: float = 0.0
    checks: list[Check] = []
    figures: list[Figure] = []

    @property
    def is_finding(self) -> bool:
        marked = self.expect_refuted is not None
        return marked and (self.verdict, self.outcome) == ("refuted", "xfailed")

    @property
    def is_as_expected(self) -> bool:
        return self.is_finding or (self.verdict, self.outcome) == ("supported", "passed")


class Trials(Struct, kw_only=True):
    computed: int = 0
    shared: int = 0
    reused: int = 0
    unshared: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0


class Environment(Struct, kw_only=True):
    python: str = ""
    platform: str = ""
    cpu: str = ""
    commit: str | None = None
    dirty: bool = False
    threads: int = 1
    versions: dict[str, str] = {}


class Selection(Struct, kw_only=True):
    args: list[str] = []
    keyword: str = ""
    marks: str = ""
    deselected: int = 0
    left_out: dict[str, int] = {}


class Run(Struct, kw_only=True):
    id: str = ""
    started: str = ""
    seed: int
    complete: bool
    partial: bool = False
    exit_code: int | None = None
    seconds: float = 0.0
    workers: int = 1
    error_bound: float = 0.0
    trials: Trials = field(default_factory=Trials)
    problems: list[str] = []
    warnings: list[str] = []
    selection: Selection = field(default_factory=Selection)
    environment: Environment = field(default_factory=Environment)


class Record(Struct, kw_only=True):
    format: int = FORMAT
    run: Run
    claims: list[Claim]

    @property
    def passed(self) -> bool:
        failed = any(claim.outcome == "failed" for claim in self.claims)
        return self.run.complete and not self.run.exit_code and not failed


def as_number(value: float) -> Number:
    if math.isfinite(value):
        return value
    return "nan" if math.isnan(value) else "inf" if value > 0 else "-inf"


def as_ends(interval: tuple[float, float]) -> Ends:
    low, high = (end + 0.0 if math.isfinite(end) else None for end in interval)
    return low, high


def as_interval(ends: Ends) -> tuple[float, float]:
    low, high = ends
    return -math.inf if low is None else low, math.inf if high is None else high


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
        for position, check in enumerate(claim.checks, 1):
            check.key = check.key or f"{claim.key}#{check.label or position}"
            _refuse_contradictions(check)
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
    if check.rule and not 0 < check.alpha < 0.5:
        raise RecordError(f"damaged: {check.key} has an alpha of {check.alpha}")
    if check.bounds and not check.bounds[0] < check.bounds[1]:
        raise RecordError(f"damaged: {check.key} has the bounds {check.bounds}")


def load(path: Path) -> Record:
    try:
        return loads(path.read_bytes())
    except OSError as error:
        raise RecordError(f"{path} can't be read: {error.strerror}") from None
    except RecordError as error:
        raise RecordError(f"{path} is {error}") from None
