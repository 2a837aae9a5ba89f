"""The top of the schema of `report.json`: the record, and what holds for its run as a whole.

`claims.py` and `checks.py` have the parts below. Each class is one JSON object, and its fields are
that object's keys.

Stored records are users' data, and every later release has to open them. So a new field needs a
default, and no field may be renamed, removed or given another meaning. A history compares each new
field from night to night, unless `NOT_COMPARED` in `history/fields.py` lists it as a result.

A new value of a `Literal`, such as a new verb, needs no new `FORMAT`. Earlier releases can't open a
record that has the new value, but they still open every record that lacks it.
"""

from msgspec import Struct, field

from pytest_claims.record.claims import Citation, ClaimEntry

# The version of the file's format. A record with a higher number is refused. It stays as it is for
# a new value of a `Literal`: see above.
FORMAT = 1
# The edition of the rules. It goes up when the same values could get another verdict.
RULES = 3


class TrialCounts(Struct, kw_only=True):
    """How many trials a run computed, borrowed and repeated. A batch of seeds is one trial."""

    # Trials that this run ran and that a check read. Each counts once, however many checks read it.
    computed: int = 0
    shared: int = 0  # how often a check read a result that this run had read before
    reused: int = 0  # results that were taken from earlier runs. Each counts once.
    unshared: int = 0  # those of the computed trials that no other check could borrow
    repeated: int = 0  # trials that were run again, to verify a check
    # How often an experiment was called on an example, even if no check read the result.
    calls: int = 0
    seconds: float = 0.0  # the wall time of the computed trials
    cpu_seconds: float = 0.0


class Environment(Struct, kw_only=True):
    """The machine, the code and the packages that a run used."""

    python: str = ""  # its version
    platform: str = ""
    cpu: str = ""
    gpus: list[str] = []  # each card, with its driver
    commit: str | None = None  # the project's git commit, if it has one
    dirty: bool = False  # whether the project had changes that were not committed
    uncommitted: str | None = None  # a digest of those changes, and of untracked Python files
    threads: int = 1  # for each trial
    versions: dict[str, str] = {}  # of every installed package, by its name


class OmittedClaim(Struct):
    """A claim that was collected and then deselected, by a mark or by an option such as -k."""

    id: str  # pytest's node id
    statement: str
    reason: str | None = None  # from its `claim_left_out` mark, or None if it was not selected
    cites: list[Citation] = []


class Selection(Struct):
    """Which claims a run was asked for, and which it omitted."""

    args: list[str] = []  # the paths and node ids that pytest was given
    keyword: str = ""  # pytest's option -k
    marks: str = ""  # pytest's option -m
    deselected: int = 0  # how many claims were omitted, for any reason
    # How many of those have the mark `claim_left_out`, by the mark's reason: {"needs a GPU": 3}.
    left_out: dict[str, int] = {}
    omitted: list[OmittedClaim] = []  # each omitted claim


class RunEntry(Struct, kw_only=True):
    """What the record says of its run as a whole.

    Attributes
    ----------
    id : str
        A random id.
    title : str
        The heading of the reports, which says what the claims are about.
    source : str or None
        The names of the source text's files, if the run had any.
    started : str
        The time of the start, in UTC and in ISO 8601 form.
    seed : int
        The number of the seed block.
    seed_chosen : bool
        Whether the user set that number.
    complete : bool
        Whether every selected test got a result, and nothing failed to be collected. A run of only
        some claims, as with -k, can be complete.
    partial : bool
        Whether the run may lack claims: it is incomplete, or only some claims were selected.
    exit_code : int or None
        pytest's exit code, or 0 or 1 for a `Session`. It is None if the run did not reach its end.
    seconds : float
        The wall time of the run.
    workers : int
        How many processes ran tests.
    error_bound : float
        The sum of the checks' alphas. The chance of any wrong verdict is at most this.
    trials : TrialCounts
        How many trials were computed, borrowed and repeated.
    problems, warnings : list of str
        Sentences on what went wrong with the run itself, and on what the user should know.
    selection : Selection
        Which claims were asked for, and which were left out.
    environment : Environment
        The machine, the commit and the packages.
    allows_inconclusive : bool
        Whether the run was set to let an inconclusive claim pass.
    absent_fields : list of str
        The fields that the record's file lacked when it was opened, such as "Check.min_seeds",
        because an older release wrote it. They hold their defaults.
    """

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
    trials: TrialCounts = field(default_factory=TrialCounts)
    problems: list[str] = []
    warnings: list[str] = []
    selection: Selection = field(default_factory=Selection)
    environment: Environment = field(default_factory=Environment)
    allows_inconclusive: bool = False
    absent_fields: list[str] = []


class Record(Struct, kw_only=True):
    """All that one run has found, as `session.record` returns it and `report.json` stores it.

    Every report is drawn from a record alone.

    Attributes
    ----------
    format : int
        The version of the file's format, which is 1.
    run : RunEntry
        What holds for the run as a whole, such as its seed block, its time and its machine.
    claims : list of ClaimEntry
        Each claim with its verdict and its checks, in the order in which reports list them.
    passed : bool
        Whether the run was complete and no claim failed. A script should exit on this.

    Examples
    --------
    >>> from pytest_claims import Session, recorded
    >>> accuracy = recorded([0.92, 0.94, 0.93, 0.95])
    >>> with Session() as session:
    ...     check = session.claim("The accuracy is over 80%.").greater(accuracy, 0.8)
    >>> record = session.record
    >>> record.passed
    True
    >>> [(claim.statement, claim.verdict) for claim in record.claims]
    [('The accuracy is over 80%.', 'supported')]
    """

    format: int = FORMAT
    run: RunEntry
    claims: list[ClaimEntry]

    @property
    def passed(self) -> bool:
        """Whether the run was complete, and neither a claim nor anything else in it failed."""
        has_failed_claim = any(claim.outcome == "failed" for claim in self.claims)
        # The exit code also reflects other failures, such as that of a test which is no claim.
        return self.run.complete and not self.run.exit_code and not has_failed_claim

    @property
    def has_verdicts(self) -> bool:
        """Whether any claim got a verdict, and was not just skipped."""
        return any(claim.verdict for claim in self.claims)

    @property
    def is_full(self) -> bool:
        """Whether all claims were selected, and the run got through them all.

        Only such a run counts in a history's trends.
        """
        return self.run.complete and not self.run.partial
