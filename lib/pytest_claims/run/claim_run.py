"""One claim, from its first check to its verdict.

The user's code calls the verbs of a `Claim`. Each verb hands its questions to the claim's
`ClaimRun`. That has its `QuestionDecider` answer each one, and puts the check into its `KeptChecks`
before the user's code sees anything. A check that ends in an exception is kept too. So the claim's
verdict stays true whatever that code does with the exception.

Whoever drives the run, pytest or a `Session`, calls `begin` before the claim's code, `conclude`
after it, and then gives `as_finished()` to the recorder.

A verb does not test its own arguments, since a misuse has to be recorded too. It passes a function
`build`, which is called here on a *blank question*: one that has the verb and the label, but no
sides. `build` tests the arguments and fills in the rest. If it raises, the blank question is
recorded as a check with that error.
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
    call_count: int = 0  # the trials that were started on examples, even if no check read them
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

        # The helpers that do the work.
        self._trial_checks = TrialChecks(engine, announce)  # decides the checks that need trials
        self._tuner = Tuner(engine, announce, self._trial_checks.usage)  # chooses for `best_of`
        self._figures = ClaimFigures(self._trial_checks, self._settings.root)
        self._decider = QuestionDecider(self._settings, self._trial_checks, self._tuner)
        # While this section is running, a check notices if the claim's code changes an experiment's
        # variables after calling `trial`.
        self._code_section = ClaimSection(engine.keys.is_project)

        # What the claim has found so far.
        self._kept = KeptChecks(entry, self._settings.root)  # the checks for the record
        # The copies that the claim's code was given. `judge` looks for failed assertions on them.
        self._returned_checks: list[Check] = []
        self._tables: list[TableEntry] = []
        self._curves: list[CurveEntry] = []
        self._noted_error: str | None = None  # see `note_error`

        self.claim = Claim(self, self._settings)

    # The methods for pytest and a Session

    def begin(self) -> None:
        """Note that the claim's own code is about to run.

        Until `conclude`, a change to what an experiment reads counts as made within this claim.
        """
        running_section.set(self._code_section)

    def note_error(self, error: BaseException, prefix: str = "") -> None:
        """Remember an exception that the claim's code survived, such as one in a subtest.

        `conclude` will then judge the claim an error. Its message is `prefix` and the text of the
        first exception that was noted. A CheckFailed is ignored, since its check is kept already.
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
        if was_skipped:  # if an experiment skipped, its check was wrongly kept as an error
            self._kept.clear_error_caused_by_skip(raised)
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
        is_skipped_or_replayed = judgement.verdict is None
        if is_skipped_or_replayed or judgement.verdict == "error":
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

        `build` turns a blank question into one complete question for each check.

        With `raises_on_failure`, this raises CheckFailed if any of the checks fails the claim.
        """
        self._begin_verb()
        questions = self._build_from_blank(verb, label, build)
        checks = self._decide_all(questions)
        # Figures are drawn at the claim's end, when a `mock.patch` that they need may be gone.
        self._figures.collect_while_patched()
        failed_checks = [check for check in checks if self._fails_the_claim(check)]
        if failed_checks and self._raises_on_failure:
            raise failure_of(failed_checks)
        self._returned_checks += checks  # only now is it certain that the claim's code gets them
        return checks

    def run_table(self, label: object, build: Callable[[Question], TableRequest]) -> ShownTable:
        """Measure each cell of a table, keep the table for the record, and return it for the user.

        `build` turns a blank question into the table's layout, with a question for each cell.

        A replay measures nothing, so it returns an empty table and does not keep it. The exception
        is a table with only published numbers, which has nothing to measure and is made as usual.
        """
        self._begin_verb()
        request = self._build_from_blank("measure", label, build)
        # The cells of a column must have the same runs. So if `best_of` uses up some runs to tune
        # one cell, all the cells of that column leave those runs out.
        request = with_tunings_of_columns(request)
        name = request.label or f"table {len(self._tables) + 1}"
        key = self._kept.new_record_key(name)
        measured_cells = measure_cells(request, name, key, self._decide_and_keep)
        needs_measurements = bool(measured_cells)
        if self._is_replay and needs_measurements:
            return _as_returned_table(empty_entry(request, key))

        self._figures.collect_while_patched()  # before a patch ends, as in `run_checks`
        with self._kept.recording_misuse(self._blank_question("measure", label)):
            # This can still refuse the table, for a misuse that shows only in the measurements.
            table = filled_entry(request, key, measured_cells)
        self._tables.append(table)
        return _as_returned_table(table)

    def run_curve(self, label: object, build: Callable[[Question], CurveRequest]) -> ShownCurve:
        """Measure each line of a curve, keep the curve for the record, and return it for the user.

        `build` turns a blank question into the curve's layout, with the questions of each line.

        A replay measures nothing, so it returns a curve with no lines and does not keep it.
        """
        self._begin_verb()
        request = self._build_from_blank("measure", label, build)
        name = request.label or f"curve {len(self._curves) + 1}"
        key = self._kept.new_record_key(name)
        if self._is_replay:
            self._decide_all(replayed_questions(request, name))  # only notes the values to print
            return _as_returned_curve(request.entry(key, lines=[]))

        lines = self._measure_lines(request, name)
        self._figures.collect_while_patched()  # before a patch ends, as in `run_checks`
        with self._kept.recording_misuse(self._blank_question("measure", label)):
            # This can still refuse the curve, as when the trials' x values mix numbers and names.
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
        """Measure all points of a curve's line, and keep only the last point's check."""
        label = f"{curve_name}: {line.name}"
        # This question is not decided here. It gives the line a record key, and is what the record
        # shows if the measuring raises an error.
        last_question = dataclasses.replace(line.questions[-1], label=label)
        question_for_record = self._kept.with_record_key(last_question)
        measured = self._kept.decide_or_record_error(
            question_for_record, lambda: measurer.measure(line, question_for_record.key, label)
        )
        self._kept.checks.append(measured.check)
        return measured.line

    def add_figure(self, request: FigureRequest) -> None:
        """Keep a figure, to be drawn when the claim ends. `before_verb` may raise to refuse it.

        A figure of a `best_of` shows the winner, which is chosen now.
        """
        if self._before_verb is not None:
            self._before_verb()
        if not self._is_replay:  # a replay draws no figure, and so needs no choice
            with_winners = self._tuner.tuned(request.quantities)
            request = dataclasses.replace(request, quantities=tuple(with_winners))
        self._figures.add(request)

    @property
    def _is_replay(self) -> bool:
        """Whether the run only prints the values of one seed, and decides nothing."""
        return self._settings.replay is not None

    def _begin_verb(self) -> None:
        """Start a call of a verb: run `before_verb`, and give the call a name such as "test_a#0".

        An experiment that runs in the claim's process has this name in its key, so that no other
        call shares its results. The name is the same in every run, so this call can reuse them
        later.
        """
        if self._before_verb is not None:
            self._before_verb()
        call_name = f"{self._entry.id}#{len(self._kept.checks)}"
        self._trial_checks.begin_verb(call_name)

    def _build_from_blank(
        self, verb: Verb, label: object, build: Callable[[Question], _Built]
    ) -> _Built:
        """Call `build` on a blank question, and return its questions, or its table or curve.

        If `build` raises, keep a check with that error for the record, and raise the error again.
        """
        blank = self._blank_question(verb, label)
        with self._kept.recording_misuse(blank):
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
                # unittest's skip is an Exception, which the next clause would put off. pytest's
                # skip and KeyboardInterrupt are not, and so need no clause.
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
        decided = self._kept.decide_or_record_error(
            question, lambda: self._decider.decide_and_check_unit(question)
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
    """Return a copy of a check on recorded rows, with these values in place of its thinned ones.

    `seeds` must have an item for each value. A check whose rows were too many for the record has no
    real seeds there, but only the numbers 0, 1, 2, ... So the full values are numbered likewise.
    """
    positions = list(range(len(values)))
    return structs.replace(check, values=values, seeds=positions)
