"""One claim, from its first check to its verdict."""

from collections.abc import Callable
from dataclasses import replace as with_fields
from typing import NoReturn, TypeVar
from unittest import SkipTest

from msgspec import Struct
from msgspec.structs import asdict, replace

from pytest_claims.checks.claim import Claim
from pytest_claims.checks.decide import Aborted
from pytest_claims.checks.figure_values import FigureValues
from pytest_claims.checks.figures import FigureRequest
from pytest_claims.checks.on_rows import summary_check
from pytest_claims.checks.on_rows.recorded_check import RecordedCheck
from pytest_claims.checks.on_trials.sample import TrialUse
from pytest_claims.checks.on_trials.trial_checks import Announce, TrialChecks
from pytest_claims.checks.percentages import with_unit_checked
from pytest_claims.checks.question import Question
from pytest_claims.checks.recording import unanswered
from pytest_claims.checks.results_table import CellPosition, DecidedCheck, TableRequest
from pytest_claims.errors import CheckFailed, ClaimError, explain
from pytest_claims.record import Check, ClaimEntry, Figure, TableEntry, Verb
from pytest_claims.reports.shown import ShownCheck, ShownTable
from pytest_claims.run.assertions import is_assertion_on
from pytest_claims.run.judgement import Judgement, failure_of, misuse, of_checks
from pytest_claims.run.location import location_of
from pytest_claims.trials.changes.stretches import OpenClaim, open_claim
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.experiments.properties import PropertyLeftOut

T = TypeVar("T")


class ClaimResult(Struct):
    """All that the recorder needs to know of a claim."""

    claim: ClaimEntry
    uses: list[TrialUse] = []
    repeated: int = 0
    calls: int = 0
    replayed: list[str] = []
    warnings: list[str] = []


class ClaimRun:
    """Runs the checks that one claim makes, and then judges the claim."""

    def __init__(
        self, entry: ClaimEntry, engine: Engine, announce: Announce, raises: bool = False
    ) -> None:
        """With `raises`, a verb raises CheckFailed where its check fails the claim."""
        self._entry, self._engine, self._raises = entry, engine, raises
        self._trials = TrialChecks(engine, announce)
        self._open = OpenClaim(engine.keys.is_project)
        self._checks: list[Check] = []
        self._returned: list[Check] = []  # the objects that the claim's code has been given
        self._keys: set[str] = set()
        self._tables: list[TableEntry] = []
        self._figures_to_draw: list[FigureValues] = []
        self._figures: list[Figure] = []
        self._replayed: list[str] = []
        self._part_failed: str | None = None
        self._latest_error: BaseException | None = None
        self.claim = Claim(self, engine.settings)

    def begin(self) -> None:
        """The claim's own code is about to run."""
        open_claim.set(self._open)

    def conclude(
        self,
        raised: BaseException | None = None,
        skipped: bool = False,
        may_run_trials: bool = True,
    ) -> Judgement:
        """Judge the claim, and draw its figures.

        `raised` is what ended the claim's code, and `skipped` whether that was a skip. Without
        `may_run_trials`, the figures that would need further trials are left out.
        """
        __tracebackhide__ = True
        open_claim.set(None)
        if skipped and raised is self._latest_error:  # the experiment itself skipped
            self._checks[-1] = replace(self._checks[-1], verdict=None, error=None, replay=None)
        judgement = self._judge(raised, skipped)
        if judgement.verdict not in (None, "error"):
            open_claim.set(self._open)  # so that a figure's trials notice a changed variable
            try:
                self._draw_figures(may_run_trials)
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # an experiment may also exit, skip or time out
                # A picture that fails must not hide a red verdict, nor pass unnoticed.
                if judgement.outcome != "failed":
                    return Judgement("error", "failed", _as_error_of_figure(error))
                self._engine.warn(f"A figure of {self._entry.id} is missing: {explain(error)}")
            finally:
                open_claim.set(None)
        return judgement

    def add_figure(self, request: FigureRequest) -> None:
        figure = FigureValues(request, self._trials, self._engine.settings.root)
        self._figures_to_draw.append(figure)
        figure.collect_while_patched()

    def _draw_figures(self, may_run_trials: bool) -> None:
        __tracebackhide__ = True
        for figure in self._figures_to_draw:
            if not may_run_trials and figure.needs_trials():
                continue
            try:
                drawn = figure.request.render(figure.at_the_end())
            except PropertyLeftOut:  # the function that draws has read it
                if not may_run_trials:
                    continue
                drawn = figure.request.render(figure.at_the_end(with_all_properties=True))
            self._figures.append(drawn)

    def _collect_for_figures(self) -> None:
        for figure in self._figures_to_draw:
            figure.collect_while_patched()

    def note_failed_part(self, error: BaseException, lead: str) -> None:
        """Something failed, such as a subtest, and the claim's code may go on."""
        if not isinstance(error, CheckFailed):
            self._part_failed = self._part_failed or lead + explain(error)

    def result(self, **ending: object) -> ClaimResult:
        """`ending` has the entry's verdict, outcome, message and seconds."""
        parts = {"checks": self._checks, "tables": self._tables, "figures": self._figures}
        entry = replace(self._entry, **parts, **ending)
        trials = self._trials.uses, self._trials.repeated, self._trials.calls
        return ClaimResult(entry, *trials, self._replayed, self._engine.warnings)

    def run_checks(
        self, verb: Verb, label: object, build: Callable[[Question], list[Question]]
    ) -> list[Check]:
        """One rival's red verdict or error does not keep the later ones from being decided."""
        __tracebackhide__ = True
        checks, errors = [], []
        self._trials.begin_verb(f"{self._entry.id}#{len(self._checks)}")
        for question in self._built(verb, label, build):
            try:
                checks.append(_shown(self._decide(question)))
            except SkipTest:
                raise
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]
        self._collect_for_figures()
        # A verdict that does not fail the claim must not raise: that would hide later checks.
        failing = ["refuted"] * (self._entry.expect_refuted is None)
        failing += ["inconclusive"] * (not self._engine.settings.allow_inconclusive)
        if self._raises and (red := [check for check in checks if check.verdict in failing]):
            raise failure_of(red)
        self._returned += checks
        return checks

    def run_table(self, label: object, build: Callable[[Question], TableRequest]) -> ShownTable:
        __tracebackhide__ = True
        decided: dict[CellPosition, DecidedCheck] = {}
        self._trials.begin_verb(f"{self._entry.id}#{len(self._checks)}")
        request = self._built("measure", label, build)
        given = next(iter(request.questions.values())).label
        name = given or f"table {len(self._tables) + 1}"
        key, is_replay = self._new_key(name), self._engine.settings.replay is not None
        for (r, c), question in request.questions.items():
            cell = f"{name}: {request.rows[r]}, {request.columns[c]}"
            decided[r, c] = self._decide(with_fields(question, table=key, label=cell))
        if is_replay:
            return ShownTable(**asdict(request.entry(key, given, {})))
        self._collect_for_figures()
        self._tables.append(request.entry(key, given, decided))
        return ShownTable(**asdict(self._tables[-1]))

    def _new_key(self, label: str | None) -> str:
        position = len(self._checks) + 1
        key = f"{self._entry.key}#{label or position}"
        key += f"#{position}" if key in self._keys else ""
        self._keys.add(key)
        return key

    def _built(self, verb: Verb, label: object, build: Callable[[Question], T]) -> T:
        """Misuse is kept as a check that ended in an error, whatever the caller does with it."""
        __tracebackhide__ = True
        marked = self._entry.expect_refuted is not None
        blank = Question("", None if label is None else str(label), verb, expects_refutation=marked)
        try:
            return build(blank)
        except BaseException as error:
            aborted = Aborted(unanswered(with_fields(blank, key=self._new_key(blank.label))), error)
        self._fail(aborted)

    def _decide(self, question: Question) -> DecidedCheck:
        """Keeps the check's true verdict, whatever the caller does with an exception."""
        __tracebackhide__ = True
        settings = self._engine.settings
        question = with_fields(question, key=self._new_key(question.label))
        try:
            if settings.replay is not None:
                decided = DecidedCheck(unanswered(question), None)
                self._replay(question, settings.replay)
            elif question.summaries:
                decided = summary_check.decide(question, settings.root, self._trials)
            elif question.is_recorded:
                decided = RecordedCheck(settings.root, self._trials).decide(question)
            else:
                decided = self._trials.decide(question)
            decided = decided._replace(check=with_unit_checked(question, decided.check))
        except Aborted as error:
            aborted = error
        except BaseException as error:
            aborted = Aborted(unanswered(question), error)
        else:
            self._checks.append(decided.check)
            return decided
        self._fail(aborted)

    def _fail(self, aborted: Aborted) -> NoReturn:
        __tracebackhide__ = True
        self._checks.append(aborted.check)
        self._latest_error = error = aborted.error
        location = location_of(error, self._engine.settings.root)
        self._entry.location = location or self._entry.location
        raise error

    def _replay(self, question: Question, seed: int) -> None:
        __tracebackhide__ = True
        if question.experiments:
            tasks = [[part] for each in question.summaries for part in each.parts]
            for sides in tasks or [list(question.sides)]:
                if own := [side for side in sides if not side.columns]:
                    self._replayed += self._trials.replay(with_fields(question, sides=own), seed)

    def _judge(self, raised: BaseException | None, skipped: bool) -> Judgement:
        expect_refuted = self._entry.expect_refuted
        if expect_refuted == "":
            return misuse('expect_refuted needs a reason: @pytest.mark.expect_refuted("why").')
        verdicts = {check.verdict for check in self._checks} - {"measured"}
        is_finding = expect_refuted and verdicts == {"refuted"} and not self._part_failed
        if is_finding and (skipped or is_assertion_on(self._returned, raised)):
            raised = None  # the code after a check may take its support for granted
        if raised and not skipped and not isinstance(raised, CheckFailed):
            return Judgement("error", "failed", raised)
        if self._part_failed:
            return misuse(self._part_failed)
        allowed = self._engine.settings.allow_inconclusive
        judgement = of_checks(self._checks, expect_refuted, skipped, allowed)
        if judgement.outcome == "skipped":
            return judgement._replace(reason=judgement.reason or raised)
        if judgement.outcome == "passed" and raised:
            return Judgement("error", "failed", raised)
        return judgement


def _as_error_of_figure(error: BaseException) -> Exception:
    """Wrap what pytest would not report as a failure, such as a skip."""
    failure = error if isinstance(error, Exception) else ClaimError(explain(error))
    failure.add_note("Raised while drawing a figure.")
    return failure


def _shown(decided: DecidedCheck) -> Check:
    """A measurement has all its values, of which the record may keep only a part."""
    check, sample = decided
    if check.is_measurement and sample and len(sample.values) > len(check.values):
        check = replace(check, values=sample.values.tolist(), seeds=[*range(len(sample.values))])
    return ShownCheck(**asdict(check))
