"""The schema of `report.json`.

Stored records are users' data. A new field needs a default, and no field may change its meaning.
"""

import math
from typing import Literal

from msgspec import Struct, field

from pytest_claims.rules import rule_for
from pytest_claims.rules.ranges import USUAL_LEVEL
from pytest_claims.rules.verdicts import SequentialRule

FORMAT = 1
# The edition of the rules. It goes up when the same values could get another verdict.
RULES = 3

Verdict = Literal["supported", "refuted", "inconclusive", "error", "measured"]
Number = float | Literal["nan", "inf", "-inf"]
Verb = Literal["greater", "less", "equal", "usually", "reproduces", "measure"]
Outcome = Literal["passed", "failed", "xfailed", "skipped", "not run"]
# "outside", "file" and "cache" occur only in records of earlier releases.
Cause = Literal["noise", "local", "unknown", "off", "outside", "file", "cache"]
Best = Literal["highest", "lowest"]
Ends = tuple[float | None, float | None]


class ExperimentEntry(Struct, kw_only=True, frozen=True):
    """One experiment that a check ran, with the time of its trials."""

    call: str
    unshared: str | None = None
    seconds: float = 0.0


class Condition(Struct, kw_only=True, frozen=True):
    """The two quantities that the condition of a `usually` compares."""

    symbol: str
    sides: list[str]
    names: list[str | None]
    unit: str | None = None
    means: list[float | None]  # None for a side that was infinite on some seed
    short_sides: list[str] = []
    constants: list[float | None] = []
    range: Ends = (None, None)  # of the mean of the first less the second
    infinite: list[int] = []  # on how many seeds each side was infinite; empty if neither ever was


class RowSource(Struct, kw_only=True, frozen=True):
    """What was read of one recorded column."""

    column: str
    runs: int
    rows: int
    files: int = 0  # 0 for a table that was given in Python
    runs_by: list[str] = []
    ordered_by: list[str] = []
    ends: Ends | None = None  # the first counter, in the earliest and the latest of the runs' ends
    left_out: dict[str, int] = {}


class Rows(Struct, kw_only=True, frozen=True):
    """The recorded runs that a check counted. Of a large table, the record keeps an even spread."""

    noun: str = "run"
    counts: list[int]  # of the pairs, or of each independent sample
    as_claimed: int | None = None
    dropped: int = 0
    averaged: bool = False  # whether each is the average of several rows
    samples: list[list[float]] = []  # only if they are independent
    sources: list[RowSource] = []
    time: str | None = None  # the column by which they were cut into periods of consecutive rows


class Basis(Struct, kw_only=True, frozen=True):
    """What counts as one observation, where that is not one seed, example or row."""

    kind: Literal["groups", "metric", "tasks"]
    noun: str
    count: int
    error: float | None = None  # the standard error, if it is not that of a plain mean
    freedom: float | None = None
    statistic: str | None = None  # across tasks: "mean" or "iqm"
    runs: tuple[int, int] | None = None  # the fewest and the most of any task


class TaskSize(Struct, frozen=True):
    """A check's estimate on one task alone."""

    name: str
    mean: float


class Check(Struct, kw_only=True, frozen=True):
    """One call of a verb, or one measurement. docs/reference.md describes each field."""

    key: str = ""
    label: str | None = None
    table: str | None = None
    verb: Verb
    verdict: Verdict | None
    region: Ends = (None, None)
    alpha: float = 0.0
    estimate: Number | None = None
    interval: Ends = (None, None)
    range: Ends = (None, None)
    level: float = USUAL_LEVEL
    sd: float | None = None
    rule: Literal["t", "betting"] | None = None
    test: Literal["t", "welch", "binomial", "exact", "betting"] | None = None
    p_value: float | None = None
    detectable: float | None = None
    rows: Rows | None = None
    basis: Basis | None = None
    tasks: list[TaskSize] = []
    resolution: float | None = None
    bounds: tuple[float, float] | None = None
    yes_or_no: bool = False
    examples: int | None = None
    folds: int | None = None
    rules: int = 1
    allows_for_skew: bool = False
    min_seeds: int | None = None
    least_seeds: int | None = None
    max_seeds: int | None = None
    more_seeds: int | None = None
    identical: bool = False
    never_varied: list[bool] = []
    printed: float | None = None
    sides: list[str] = []
    short_sides: list[str] = []
    constants: list[float | None] = []
    names: list[str | None] = []
    unit: str | None = None
    means: list[float] = []
    condition: Condition | None = None
    experiments: list[ExperimentEntry] = []
    seconds: float = 0.0
    error: str | None = None
    replay: str | None = None
    verified: bool | None = None
    unverified_cause: Cause | None = None
    notes: list[str] = []
    seeds: list[int] = []
    values: list[Number] = []

    @property
    def numbers(self) -> list[float]:
        """The finite values. Only the last value of a check that ended in an error can be other."""
        return [value for value in self.values if not isinstance(value, str)]

    @property
    def mean(self) -> float | None:
        return None if isinstance(self.estimate, str) else self.estimate

    @property
    def is_unverified(self) -> bool:
        """Recorded runs have nothing to verify, and an error has no verdict that could stand."""
        return self.verified is False and self.verdict not in (None, "error")

    @property
    def has_inference(self) -> bool:
        return bool(self.rule or self.test) and not self.is_measurement

    @property
    def is_measurement(self) -> bool:
        return self.verb == "measure"

    @property
    def is_share(self) -> bool:
        return self.verb == "usually" or self.test == "binomial"

    @property
    def stopped_early(self) -> bool:
        """Whether its size chose its sample: it stopped at the first seed that decided it."""
        is_decided = self.verdict in ("supported", "refuted") and not self.identical
        least = self.least_seeds if self.verdict == "supported" else None
        is_free = max(self.min_seeds or 0, least or 0) < self.size < (self.max_seeds or 0)
        return bool(self.rule) and is_decided and is_free

    @property
    def noun(self) -> str:
        """What each of its values comes from."""
        if self.rows:
            return self.rows.noun
        return (self.basis.noun if self.basis else "example") if self.examples else "seed"

    @property
    def observations(self) -> tuple[int, str]:
        """How many stand behind it, and their noun. Of several samples or tasks, the fewest."""
        if not self.rows:
            return self.size, self.noun
        if self.basis and not self.basis.runs:
            return self.basis.count, self.basis.noun
        return min((self.basis and self.basis.runs) or self.rows.counts), self.noun

    @property
    def is_summary(self) -> bool:
        """Whether its estimate is no mean of its values: a metric, or one number across tasks."""
        return bool(self.rows and self.basis and self.basis.kind != "groups")

    @property
    def hits(self) -> int:
        """Of a share: on how many seeds or rows the condition held."""
        return round((self.mean or 0) * self.size)

    @property
    def size(self) -> int:
        return sum(self.rows.counts) if self.rows else len(self.seeds)

    @property
    def on_claimed_side(self) -> int:
        """How many seeds' own values lie in the claimed region. This count assumes nothing."""
        if self.rows and self.rows.as_claimed is not None:
            return self.rows.as_claimed
        low, high = as_interval(self.region)
        return sum(low < value < high for value in self.numbers)

    def sequential_rule(self) -> SequentialRule | None:
        if not self.rule:
            return None
        terms = self.verb, as_interval(self.region), self.alpha, self.resolution, self.bounds
        rule = rule_for(*terms, False, self.yes_or_no, self.allows_for_skew, self.least_seeds)
        return rule if isinstance(rule, SequentialRule) else None


class Cell(Struct, kw_only=True, frozen=True):
    """One cell of a table. Its measurement is among the claim's checks, under `key`."""

    key: str
    mean: float
    sd: float
    interval: Ends
    count: int
    noun: str = "seed"
    unit: str | None = None
    bold: bool = False
    unverified: bool = False
    is_summary: bool = False  # then `sd` is the standard error


class TableEntry(Struct, kw_only=True, frozen=True):
    """A table of measurements. `cells` has a list for each row, with None for a missing cell."""

    key: str
    label: str | None = None
    rows: list[str]
    columns: list[str]
    best: list[Best | None]
    level: float = USUAL_LEVEL
    paired: bool = True
    cells: list[list[Cell | None]]


class Citation(Struct, frozen=True):
    """A phrase that a claim cites. `paragraph` is a digest, if the run had the source text."""

    phrase: str
    paragraph: str | None = None


class Figure(Struct):
    """A picture that a claim attached."""

    caption: str
    svg: str


class ClaimEntry(Struct, kw_only=True):
    """One claim: a test, or a call of `Session.claim`."""

    id: str
    key: str = ""
    statement: str = ""
    parameters: str | None = None
    states_parameters: bool = False
    section: str = ""
    marks: list[str] = []
    cites: list[Citation] = []
    expect_refuted: str | None = None
    beyond: str | None = None
    setting: str | None = None
    location: str | None = None
    verdict: Verdict | None
    outcome: Outcome
    message: str | None = None
    command: str = ""
    seconds: float = 0.0
    checks: list[Check] = []
    tables: list[TableEntry] = []
    figures: list[Figure] = []

    @property
    def listed_checks(self) -> list[Check]:
        """Without the measurements that are shown as the cells of a table."""
        shown = {table.key for table in self.tables}
        return [check for check in self.checks if check.table not in shown]

    @property
    def is_headline(self) -> bool:
        return "headline" in self.marks

    @property
    def is_identity(self) -> bool:
        return "claim_identity" in self.marks

    @property
    def is_unverified(self) -> bool:
        return self.verdict not in (None, "error") and any(c.is_unverified for c in self.checks)

    @property
    def is_refuted_as_expected(self) -> bool:
        marked = self.expect_refuted is not None
        return marked and (self.verdict, self.outcome) == ("refuted", "xfailed")

    @property
    def is_finding(self) -> bool:
        """Only what the audited source really says can count against it."""
        return self.is_refuted_as_expected and self.beyond is None

    @property
    def is_as_expected(self) -> bool:
        passed = self.verdict in ("supported", "measured") and self.outcome == "passed"
        return passed or self.is_refuted_as_expected

    @property
    def is_outdated(self) -> bool:
        return self.verdict == "supported" and self.expect_refuted is not None

    @property
    def status(self) -> str:
        """The verdict, or "finding", "ruled out", "outdated", "skipped" or "not run"."""
        if self.is_refuted_as_expected:
            return "finding" if self.is_finding else "ruled out"
        if self.is_outdated:
            return "outdated"
        return self.verdict or ("not run" if self.outcome == "not run" else "skipped")


class Trials(Struct, kw_only=True):
    """How many trials a run computed, shared, reused and repeated."""

    computed: int = 0
    shared: int = 0
    reused: int = 0
    unshared: int = 0
    repeated: int = 0
    calls: int = 0  # on examples: all that were made, whether or not a verdict rests on them
    seconds: float = 0.0
    cpu_seconds: float = 0.0


class Environment(Struct, kw_only=True):
    """The machine, the code and the packages that a run used."""

    python: str = ""
    platform: str = ""
    cpu: str = ""
    gpus: list[str] = []
    commit: str | None = None
    dirty: bool = False
    threads: int = 1
    versions: dict[str, str] = {}


class Omitted(Struct):
    """A claim that was collected and then left out."""

    id: str
    statement: str
    reason: str | None = None  # None if it was only not selected
    cites: list[Citation] = []


class Selection(Struct):
    """Which claims were asked for, and which were left out."""

    args: list[str] = []
    keyword: str = ""
    marks: str = ""
    deselected: int = 0
    left_out: dict[str, int] = {}
    omitted: list[Omitted] = []


class Run(Struct, kw_only=True):
    """What holds for a run as a whole."""

    id: str = ""
    title: str = ""
    source: str | None = None
    started: str = ""
    seed: int
    seed_chosen: bool = True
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
    """All of `report.json`."""

    format: int = FORMAT
    run: Run
    claims: list[ClaimEntry]

    @property
    def passed(self) -> bool:
        failed = any(claim.outcome == "failed" for claim in self.claims)
        return self.run.complete and not self.run.exit_code and not failed

    @property
    def has_verdicts(self) -> bool:
        return any(claim.verdict for claim in self.claims)

    @property
    def is_full(self) -> bool:
        return self.run.complete and not self.run.partial


def as_number(value: float) -> Number:
    if math.isfinite(value):
        return value
    return "nan" if math.isnan(value) else "inf" if value > 0 else "-inf"


def as_ends(interval: tuple[float, float]) -> Ends:
    low, high = (float(end) + 0.0 if math.isfinite(end) else None for end in interval)
    return low, high


def as_interval(ends: Ends) -> tuple[float, float]:
    low, high = ends
    return -math.inf if low is None else low, math.inf if high is None else high
