"""One claim, from its first check to its verdict.

The user's code calls the verbs of a `Claim`. Each verb hands its questions to the claim's
`ClaimRun`. That has its `QuestionDecider` answer each one, and puts the check into its `KeptChecks`
before the user's code sees anything. A check that ends in an exception is kept too. So the claim's
verdict stays true whatever that code does with the exception.

Whoever drives the run, pytest or a `Session`, calls `begin` before the claim's code, `conclude`
after it, and then gives `as_finished()` to the recorder.
"""

import dataclasses
from collections.abc import Callable
from typing import TypeVar
from unittest import SkipTest

from msgspec import Struct, structs

from pytest_claims.checks.claim import Claim
from pytest_claims.checks.curves.lines import LineMeasurer, replayed_questions
from pytest_claims.checks.curves.request import CurveRequest, LineRequest
from pytest_claims.checks.decision import DecidedCheck
from pytest_claims.checks.figures import FigureRequest
from pytest_claims.checks.on_trials.announcer import Announce
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.on_trials.usage import TrialUse
from pytest_claims.checks.question import Question
from pytest_claims.checks.results_table import TableRequest
from pytest_claims.checks.table_entry import empty_entry, filled_entry
from pytest_claims.checks.table_measuring import measure_cells
from pytest_claims.checks.tuning.tuner import Tuner, with_tunings_of_columns
from pytest_claims.errors import CheckFailed, ClaimError, explain
from pytest_claims.record import Check, ClaimEntry, CurveEntry, CurveLine, TableEntry, Verb
from pytest_claims.reports.shown import ShownCheck, ShownCurve, ShownTable
from pytest_claims.run.claim_figures import ClaimFigures
from pytest_claims.run.deciding import QuestionDecider
from pytest_claims.run.judgement import ClaimEnding, Judgement, failure_of, judge
from pytest_claims.run.kept_checks import KeptChecks
from pytest_claims.trials.changes.sections import ClaimSection, running_section
from pytest_claims.trials.engine import Engine

__tracebackhide__ = True

_Built = TypeVar("_Built")


class FinishedClaim(Struct):
    """All that the recorder needs to know of a claim. It can be sent to another process."""

    entry: ClaimEntry
    trial_uses: list[TrialUse] = []  # one for each time that a check read a trial's result
    repeat_count: int = 0  # the trials that were run again to verify checks
    call_count: int = 0  # the calls of experiments on examples, whether or not a check read them
    replay_lines: list[str] = []  # what `--claims-replay` prints for this claim
    warnings: list[str] = []  # all so far in the claim's process, also those of earlier claims


class ClaimRun:
    """Decides the checks that one claim makes, and then judges the claim.

    Its attribute `claim` has the verbs, and is what the user's code is given.
    """

    def __init__(
        self,
        entry: ClaimEntry,
        engine: Engine,
        announce: Announce,
        raises_on_failure: bool = False,
        before_verb: Callable[[], None] | None = None,
    ) -> None:
        """Prepare to run the claim of `entry`, which has no checks yet.

        `engine` has the run's settings and runs its trials. `announce` is told of each seed before
        it runs. With `raises_on_failure`, as under pytest, a verb raises CheckFailed if its check
        fails the claim. `before_verb` is called at the start of each verb, table or figure, and may
        raise to refuse it.
        """
        self._entry = entry
        self._engine = engine
        self._settings = engine.settings
        self._raises_on_failure = raises_on_failure
        self._before_verb = before_verb
        self._trial_checks = TrialChecks(engine, announce)  # decides the checks that need trials
        self._tuner = Tuner(engine, announce, self._trial_checks.usage)  # chooses for `best_of`
        self._figures = ClaimFigures(self._trial_checks, self._settings.root)
        self._decider = QuestionDecider(self._settings, self._trial_checks, self._tuner)
        # While this section is running, a check notices if the claim's code changes an experiment's
        # variables after calling `trial`.
        self._code_section = ClaimSection(engine.keys.is_project)
        self._kept = KeptChecks(entry, self._settings.root)  # the checks for the record
        # The copies that the claim's code was given. `judge` looks for failed assertions on them.
        self._returned_checks: list[Check] = []
        self._tables: list[TableEntry] = []
        self._curves: list[CurveEntry] = []
        self._noted_error: str | None = None  # see `note_error`
        self.claim = Claim(self, self._settings)

    # The methods for pytest and a Session

    def begin(self) -> None:
        """Make the claim's section the running one, since its own code is about to run."""
        running_section.set(self._code_section)

    def note_error(self, error: BaseException, prefix: str = "") -> None:
        """Make the claim an error for an exception that does not end its code, as in a subtest.

        The first such exception gives the claim's message, after `prefix`. A CheckFailed is
        ignored, since its check has been kept already.
        """
        if not isinstance(error, CheckFailed) and not self._noted_error:
            self._noted_error = prefix + explain(error)

    def conclude(
        self,
        raised: BaseException | None = None,
        was_skipped: bool = False,
        may_run_trials: bool = True,
    ) -> Judgement:
        """Judge the claim now that its code has ended, and draw its figures if it has a verdict.

        `raised` is the exception that ended the code, and `was_skipped` whether that is a skip.
        Without `may_run_trials`, the figures that would need further trials are left out.
        """
        running_section.set(None)  # the claim's own code is no longer running
        if was_skipped:
            self._kept.excuse_check_that_skipped(raised)
        ending = ClaimEnding(
            checks=self._kept.checks,
            returned_checks=self._returned_checks,
            expect_refuted=self._entry.expect_refuted,
            raised=raised,
            was_skipped=was_skipped,
            noted_error=self._noted_error,
            has_table=bool(self._tables),
        )
        judgement = judge(ending, self._settings.allow_inconclusive)
        if judgement.verdict in (None, "error"):
            return judgement
        figure_error = self._try_to_draw_figures(may_run_trials)
        if figure_error is None:
            return judgement
        return self._judge_with_failed_figure(judgement, figure_error)

    def _try_to_draw_figures(self, may_run_trials: bool) -> BaseException | None:
        """Draw the figures. Return the exception that stopped that, or None if all is well."""
        # A figure may run trials, which must notice the claim's changes just as its checks do. So
        # the claim's section is the running one again while the figures are drawn.
        running_section.set(self._code_section)
        try:
            self._figures.draw(may_run_trials)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # an experiment may also exit, skip or time out
            return error
        finally:
            running_section.set(None)
        return None

    def _judge_with_failed_figure(self, judgement: Judgement, error: BaseException) -> Judgement:
        """Make the claim an error. If it has failed anyway, keep its verdict and only warn."""
        if judgement.outcome == "failed":
            self._engine.warn(f"A figure of {self._entry.id} is missing: {explain(error)}")
            return judgement
        return Judgement.of_error(_as_failure_of_figure(error))

    def as_finished(self) -> FinishedClaim:
        """Return what the claim has found. The caller fills in the entry's verdict and outcome."""
        entry = structs.replace(
            self._entry,
            checks=self._kept.checks,
            tables=self._tables,
            curves=self._curves,
            choices=self._tuner.choices,
            figures=self._figures.drawn,
        )
        return FinishedClaim(
            entry,
            trial_uses=self._trial_checks.usage.uses,
            repeat_count=self._trial_checks.usage.repeated,
            call_count=self._trial_checks.usage.calls,
            replay_lines=self._decider.replay_lines,
            warnings=self._engine.warnings,
        )

    # The methods for the verbs of a Claim

    def run_checks(
        self, verb: Verb, label: object, build: Callable[[Question], list[Question]]
    ) -> list[Check]:
        """Decide the checks of one call of a verb: a single check, or one for each rival.

        `build` gets a blank question, which has little more than the verb and the author's `label`.
        It returns the complete questions, and raises if the verb was misused.

        With `raises_on_failure`, this raises CheckFailed if any of the checks fails the claim.
        """
        self._begin_verb()
        questions = self._build_questions(verb, label, build)
        checks = self._decide_all(questions)
        self._update_patched_figures()
        failed_checks = [check for check in checks if self._fails_the_claim(check)]
        if failed_checks and self._raises_on_failure:
            raise failure_of(failed_checks)
        self._returned_checks += checks  # only now is it certain that the claim's code gets them
        return checks

    def run_table(self, label: object, build: Callable[[Question], TableRequest]) -> ShownTable:
        """Measure each cell of a table, keep the table for the record, and return it for the user.

        `build` gets a blank question, as in `run_checks`. It returns the table's layout, with the
        questions of its cells. In a replay the table has no cells, and is not kept.
        """
        self._begin_verb()
        request = with_tunings_of_columns(self._build_questions("measure", label, build))
        name = request.label or f"table {len(self._tables) + 1}"
        key = self._kept.new_record_key(name)
        measured_cells = measure_cells(request, name, key, self._decide_and_keep)
        if self._is_replay and measured_cells:  # a table of published numbers needs no trial
            return _as_returned_table(empty_entry(request, key))

        self._update_patched_figures()
        with self._kept.keeping_misuse(self._blank_question("measure", label)):
            table = filled_entry(request, key, measured_cells)
        self._tables.append(table)
        return _as_returned_table(table)

    def run_curve(self, label: object, build: Callable[[Question], CurveRequest]) -> ShownCurve:
        """Measure each line of a curve, keep the curve for the record, and return it for the user.

        `build` gets a blank question, as in `run_checks`. It returns the curve's layout, with the
        questions of its lines. In a replay the curve has no lines, and is not kept.
        """
        self._begin_verb()
        request = self._build_questions("measure", label, build)
        name = request.label or f"curve {len(self._curves) + 1}"
        key = self._kept.new_record_key(name)
        if self._is_replay:
            self._decide_all(replayed_questions(request, name))
            return _as_returned_curve(request.entry(key, lines=[]))

        lines = self._measure_lines(request, name)
        self._update_patched_figures()
        with self._kept.keeping_misuse(self._blank_question("measure", label)):
            curve = request.entry(key, lines)
        self._curves.append(curve)
        return _as_returned_curve(curve)

    def _measure_lines(self, request: CurveRequest, curve_name: str) -> list[CurveLine]:
        """Measure each line of a curve, and keep a check for each."""
        root = self._settings.root
        measurer = LineMeasurer(
            request.x_name, self._trial_checks, self._tuner, root, self._decider.decide
        )
        return [self._measure_and_keep_line(measurer, line, curve_name) for line in request.lines]

    def _measure_and_keep_line(
        self, measurer: LineMeasurer, line: LineRequest, curve_name: str
    ) -> CurveLine:
        """Measure a curve's line. Keep the check of its last point, which stands for the line."""
        label = f"{curve_name}: {line.name}"
        last_point = dataclasses.replace(line.questions[-1], label=label)
        question = self._kept.with_record_key(last_point)
        measured = self._kept.call_keeping_error(
            question, lambda: measurer.measure(line, question.key, label)
        )
        self._kept.checks.append(measured.check)
        return measured.line

    def add_figure(self, request: FigureRequest) -> None:
        """Keep a figure, to be drawn when the claim ends, unless `before_verb` refuses it.

        Any `best_of` among its quantities makes its choice now.
        """
        if self._before_verb is not None:
            self._before_verb()
        if not self._is_replay:  # a replay draws no figure, and so needs no choice
            tuned = self._tuner.tuned(request.quantities)
            request = dataclasses.replace(request, quantities=tuple(tuned))
        self._figures.add(request)

    @property
    def _is_replay(self) -> bool:
        """Whether the run only prints the values of one seed, and decides nothing."""
        return self._settings.replay is not None

    def _begin_verb(self) -> None:
        """Tell the trials that a new call of a verb starts, unless `before_verb` refuses it."""
        if self._before_verb is not None:
            self._before_verb()
        # This names the call by its place in the claim, so that it is the same in the next run.
        call_name = f"{self._entry.id}#{len(self._kept.checks)}"
        self._trial_checks.begin_verb(call_name)

    def _update_patched_figures(self) -> None:
        """Let the figures that were asked for under a temporary patch collect their values now.

        A verb may have read more seeds, and the patch may be over when the figures are drawn.
        """
        self._figures.collect_while_patched()

    def _build_questions(
        self, verb: Verb, label: object, build: Callable[[Question], _Built]
    ) -> _Built:
        """Call a verb's `build` on a blank question, and return what it makes.

        If `build` raises, keep a check with that error for the record, and raise the error again.
        """
        blank = self._blank_question(verb, label)
        with self._kept.keeping_misuse(blank):
            return build(blank)

    def _blank_question(self, verb: Verb, label: object) -> Question:
        """Make the question from which a verb's own are built. It has no key and no sides yet."""
        return Question(
            key="",
            label=None if label is None else str(label),
            verb=verb,
            expects_refutation=self._entry.expect_refuted is not None,
        )

    def _decide_all(self, questions: list[Question]) -> list[Check]:
        """Return a check for each question, in the form that the claim's code is given.

        If a question raises, the rest are still decided, and the first error is raised at the end.
        Only a skip or an interruption ends the verb at once.
        """
        checks = []
        errors = []
        for question in questions:
            try:
                checks.append(_as_returned_check(self._decide_and_keep(question)))
            except SkipTest:
                # This is unittest's skip. pytest's is no Exception, so it is not caught below.
                raise
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return checks

    def _decide_and_keep(self, question: Question) -> DecidedCheck:
        """Decide one question, keep its check for the record, and return it.

        If deciding raises, a check with the verdict "error" is kept, and the error is raised again.
        """
        question = self._kept.with_record_key(question)
        decided = self._kept.call_keeping_error(
            question, lambda: self._decider.decide_with_safeguards(question)
        )
        self._kept.checks.append(decided.check)
        return decided

    def _fails_the_claim(self, check: Check) -> bool:
        """Say whether a check's verdict fails the claim, so that its verb may raise CheckFailed.

        An expected refutation or an allowed inconclusive check does not. Raising for one of them
        would keep the claim's later checks from running.
        """
        if check.verdict == "refuted":
            return self._entry.expect_refuted is None
        return check.verdict == "inconclusive" and not self._settings.allow_inconclusive


def _as_failure_of_figure(error: BaseException) -> Exception:
    """Return the error with a note that a figure raised it.

    One that is no Exception, such as a skip or an exit, is first turned into a ClaimError, so that
    pytest reports it as a failure.
    """
    failure = error if isinstance(error, Exception) else ClaimError(explain(error))
    failure.add_note("Raised while drawing a figure.")
    return failure


def _as_returned_table(table: TableEntry) -> ShownTable:
    """Return the same table in a class that can print itself."""
    return ShownTable(**structs.asdict(table))


def _as_returned_curve(curve: CurveEntry) -> ShownCurve:
    """Return the same curve in a class that can print itself."""
    return ShownCurve(**structs.asdict(curve))


def _as_returned_check(decided: DecidedCheck) -> Check:
    """Make the object that a verb returns for a check, which prints as its sentence.

    The record keeps only a part of a very long sample. A measurement gets all its values back,
    since the user may compute with them.
    """
    check, sample = decided
    if check.is_measurement and sample and len(sample.values) > len(check.values):
        check = _with_all_values(check, sample.values.tolist())
    return ShownCheck(**structs.asdict(check))


def _with_all_values(check: Check, values: list[float]) -> Check:
    """Return a copy of the check with these values. Their positions stand in for their seeds."""
    positions = list(range(len(values)))
    return structs.replace(check, values=values, seeds=positions)
