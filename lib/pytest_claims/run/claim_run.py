"""One claim, from its first check to its verdict.

The user's code calls the verbs of a `Claim`. Each verb hands its questions to the claim's
`ClaimRun`, which has them decided on trials or on recorded runs. The `ClaimRun` keeps every check,
also one that ends in an exception, before the user's code sees anything. So the claim's verdict
stays true whatever that code does with the exception.

Whoever drives the run, pytest or a `Session`, calls `begin` before the claim's code, `conclude`
after it, and then gives `as_finished()` to the recorder.
"""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar
from unittest import SkipTest

from msgspec import Struct, structs

from pytest_claims.checks.build_check import unanswered_check
from pytest_claims.checks.claim import Claim
from pytest_claims.checks.curves.lines import LineMeasurer, replayed_questions
from pytest_claims.checks.curves.request import CurveRequest, LineRequest
from pytest_claims.checks.decision import Aborted, DecidedCheck
from pytest_claims.checks.figures import FigureRequest
from pytest_claims.checks.on_rows import recorded_check, summary_check
from pytest_claims.checks.on_trials.announcer import Announce
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.on_trials.usage import TrialUse
from pytest_claims.checks.percentages import with_unit_checked
from pytest_claims.checks.question import Question
from pytest_claims.checks.results_table import TableRequest
from pytest_claims.checks.table_entry import empty_entry, filled_entry
from pytest_claims.checks.table_measuring import measure_cells, measure_or_count_diverged
from pytest_claims.checks.tuning.tuner import Tuner, with_choices, with_tunings_of_columns
from pytest_claims.errors import CheckFailed, ClaimError, explain
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.record import Check, ClaimEntry, CurveEntry, CurveLine, TableEntry, Verb
from pytest_claims.reports import choices
from pytest_claims.reports.shown import ShownCheck, ShownCurve, ShownTable
from pytest_claims.run.claim_figures import ClaimFigures
from pytest_claims.run.judgement import ClaimEnding, Judgement, failure_of, judge
from pytest_claims.run.location import location_of
from pytest_claims.seeds import is_tuning_seed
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
        # This section stands for the claim's own code. It lets a check notice that the claim has
        # changed an experiment's variables after calling `trial`.
        self._code_section = ClaimSection(engine.keys.is_project)
        self._checks: list[Check] = []  # as the record will hold them
        # The copies that the claim's code was given. `judge` looks for failed assertions on them.
        self._returned_checks: list[Check] = []
        self._tables: list[TableEntry] = []
        self._curves: list[CurveEntry] = []
        self._record_keys: set[str] = set()  # of the checks and tables so far
        self._replay_lines: list[str] = []
        self._noted_error: str | None = None  # see `note_error`
        self._latest_check_error: BaseException | None = None  # what last ended a check in an error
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
        # If a check has raised this very skip, then its experiment has skipped, which is no error.
        was_skipped_within_check = was_skipped and raised is self._latest_check_error
        if was_skipped_within_check:
            self._clear_error_of_last_check()
        ending = ClaimEnding(
            checks=self._checks,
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
        return self._draw_figures(judgement, may_run_trials)

    def _clear_error_of_last_check(self) -> None:
        """Leave the last check without a verdict or an error, since its experiment has skipped."""
        # Like any exception, `pytest.skip` has made the check an error. But a skip is no error.
        self._checks[-1] = structs.replace(self._checks[-1], verdict=None, error=None, replay=None)

    def _draw_figures(self, judgement: Judgement, may_run_trials: bool) -> Judgement:
        """Draw the figures. Return `judgement`, or an error in its place if a figure fails.

        A claim that has failed anyway keeps its verdict, and the figure's failure is a warning.
        """
        # A figure may run trials, which must notice the claim's changes just as its checks do. So
        # the claim's section is the running one again while the figures are drawn.
        running_section.set(self._code_section)
        try:
            self._figures.draw(may_run_trials)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # an experiment may also exit, skip or time out
            if judgement.outcome != "failed":
                return Judgement.of_error(_as_failure_of_figure(error))
            self._engine.warn(f"A figure of {self._entry.id} is missing: {explain(error)}")
        finally:
            running_section.set(None)
        return judgement

    def as_finished(self) -> FinishedClaim:
        """Return what the claim has found. The caller fills in the entry's verdict and outcome."""
        entry = structs.replace(
            self._entry,
            checks=self._checks,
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
            replay_lines=self._replay_lines,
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
        key = self._new_record_key(name)
        measured = measure_cells(request, name, key, self._decide_and_keep)

        if self._settings.replay is not None and measured:  # a replay leaves each cell unanswered
            entry = empty_entry(request, key)
        else:
            self._update_patched_figures()
            with self._keeping_misuse(self._blank_question("measure", label)):
                entry = filled_entry(request, key, measured)
            self._tables.append(entry)
        return ShownTable(**structs.asdict(entry))  # the same fields, in a class that can print

    def run_curve(self, label: object, build: Callable[[Question], CurveRequest]) -> ShownCurve:
        """Measure each line of a curve, keep the curve for the record, and return it for the user.

        `build` gets a blank question, as in `run_checks`. It returns the curve's layout, with the
        questions of its lines. In a replay the curve has no lines, and is not kept.
        """
        self._begin_verb()
        request = self._build_questions("measure", label, build)
        name = request.label or f"curve {len(self._curves) + 1}"
        key = self._new_record_key(name)
        if self._settings.replay is not None:
            self._decide_all(replayed_questions(request, name))
            return ShownCurve(**structs.asdict(request.entry(key, lines=[])))

        measurer = LineMeasurer(
            request.x_name, self._trial_checks, self._tuner, self._settings.root, self._decide
        )
        lines = [self._measure_and_keep_line(measurer, line, name) for line in request.lines]
        self._update_patched_figures()
        with self._keeping_misuse(self._blank_question("measure", label)):
            entry = request.entry(key, lines)
        self._curves.append(entry)
        return ShownCurve(**structs.asdict(entry))

    def _measure_and_keep_line(
        self, measurer: LineMeasurer, line: LineRequest, curve_name: str
    ) -> CurveLine:
        """Measure a curve's line, and keep the check that stands for it, or else its error."""
        label = f"{curve_name}: {line.name}"
        question = self._with_record_key(dataclasses.replace(line.questions[-1], label=label))
        measured = self._keeping_error(
            question, lambda: measurer.measure(line, question.key, label)
        )
        self._checks.append(measured.check)
        return measured.line

    def add_figure(self, request: FigureRequest) -> None:
        """Keep a figure, to be drawn when the claim ends, unless `before_verb` refuses it."""
        if self._before_verb is not None:
            self._before_verb()
        if self._settings.replay is None:  # a replay draws no figure, and so needs no choice
            tuned = self._tuner.tuned(request.quantities)
            request = dataclasses.replace(request, quantities=tuple(tuned))
        self._figures.add(request)

    def _begin_verb(self) -> None:
        """Tell the trials that a new call of a verb starts, unless `before_verb` refuses it."""
        if self._before_verb is not None:
            self._before_verb()
        # This names the call by its place in the claim, so that it is the same in the next run.
        call_name = f"{self._entry.id}#{len(self._checks)}"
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
        with self._keeping_misuse(blank):
            return build(blank)

    def _blank_question(self, verb: Verb, label: object) -> Question:
        """Make the question from which a verb's own are built. It has no key and no sides yet."""
        return Question(
            key="",
            label=None if label is None else str(label),
            verb=verb,
            expects_refutation=self._entry.expect_refuted is not None,
        )

    @contextmanager
    def _keeping_misuse(self, blank: Question) -> Iterator[None]:
        """If the `with` block raises, keep a check with that error for the record, and raise it."""
        try:
            yield
        except BaseException as error:
            # `Aborted` pairs an error with its check, which it gives the verdict "error".
            self._keep_and_raise(Aborted(unanswered_check(self._with_record_key(blank)), error))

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
        question = self._with_record_key(question)
        decided = self._keeping_error(question, lambda: self._decide_with_unit_checked(question))
        self._checks.append(decided.check)
        return decided

    def _decide_with_unit_checked(self, question: Question) -> DecidedCheck:
        """Decide a question. Add a note, or raise, if a side in "%" seems to be no fraction."""
        if question.is_cell:
            decided = measure_or_count_diverged(question, self._decide)
        else:
            decided = self._decide(question)
        return decided._replace(check=with_unit_checked(question, decided.check))

    def _keeping_error(self, question: Question, answer: Callable[[], _Built]) -> _Built:
        """Return `answer()`. If that raises, keep a check with the error, and raise it again."""
        try:
            return answer()
        except Aborted as error:  # it holds the original error, and what was known of the check
            aborted = error
        except BaseException as error:  # nothing is known of the check but its question
            aborted = Aborted(unanswered_check(question), error)
        # Both handlers lead here. Raising within one would chain `Aborted` to the user's error.
        self._keep_and_raise(aborted)

    def _decide(self, question: Question) -> DecidedCheck:
        """Make any choices of `best_of`, and decide the question. A replay leaves it unanswered."""
        if self._settings.replay is not None:
            self._replay(question, self._settings.replay)
            return DecidedCheck(unanswered_check(question), sample=None)
        decided = self._decide_by_kind(self._tuner.tuned_question(question))
        return decided._replace(check=with_choices(decided.check, self._tuner.choices_in(question)))

    def _decide_by_kind(self, question: Question) -> DecidedCheck:
        """Hand a question to the code that decides its kind."""
        root = self._settings.root
        if question.summaries:
            return summary_check.decide(question, root, self._trial_checks)
        if question.is_recorded:
            return recorded_check.decide(question, root, self._trial_checks)
        return self._trial_checks.decide(question)

    def _replay(self, question: Question, seed: int) -> None:
        """For `--claims-replay`, run a question on one seed and keep the lines with its values."""
        if not question.experiments:  # it reads only recorded runs, so there is nothing to run
            return
        if is_tuning_seed(seed) and question.tunings:  # the check never reads it
            self._replay_lines += self._tuner.replay_tuning_seed(question, seed)
            return
        tuned_question = self._tuner.tuned_question(question)
        self._replay_lines += map(choices.summary, self._tuner.choices_in(question))
        for sides in _sides_of_each_replay(tuned_question):
            # A side that reads recorded columns has no seed to replay.
            unrecorded_sides = [side for side in sides if not side.columns]
            if unrecorded_sides:
                replayed = dataclasses.replace(question, sides=unrecorded_sides)
                self._replay_lines += self._trial_checks.replay(replayed, seed)

    def _keep_and_raise(self, aborted: Aborted) -> NoReturn:
        """Keep a check that has ended in an error, and raise that error for the claim's code.

        The claim's location in the record becomes the user's line at which the error arose.
        """
        error = aborted.error
        self._checks.append(aborted.check)
        self._latest_check_error = error
        self._entry.location = location_of(error, self._settings.root) or self._entry.location
        raise error

    def _fails_the_claim(self, check: Check) -> bool:
        """Say whether a check's verdict fails the claim, so that its verb may raise CheckFailed.

        An expected refutation or an allowed inconclusive check does not. Raising for one of them
        would keep the claim's later checks from running.
        """
        if check.verdict == "refuted":
            return self._entry.expect_refuted is None
        return check.verdict == "inconclusive" and not self._settings.allow_inconclusive

    def _with_record_key(self, question: Question) -> Question:
        """Return a copy of the question that has the record key of the claim's next check."""
        return dataclasses.replace(question, key=self._new_record_key(question.label))

    def _new_record_key(self, label: str | None) -> str:
        """Make the record key of the next check or table, and note that the key is taken.

        The third check of the claim "test_a" gets "test_a#gain" if its label is "gain", and
        "test_a#3" if it has none. If that label is taken already, it gets "test_a#gain#3".
        """
        position = len(self._checks) + 1
        key = f"{self._entry.key}#{label or position}"
        if key in self._record_keys:
            key += f"#{position}"
        self._record_keys.add(key)
        return key


def _sides_of_each_replay(question: Question) -> list[list[Quantity]]:
    """Return the lists of quantities to replay together: usually one list, with all the sides."""
    # A summary has no value on a single seed. So each of its parts, such as one task's quantity,
    # is replayed on its own.
    parts: list[Quantity] = []
    for summary in question.summaries:
        parts += summary.parts
    if parts:
        return [[part] for part in parts]
    return [list(question.sides)]


def _as_failure_of_figure(error: BaseException) -> Exception:
    """Return the error with a note that a figure raised it.

    One that is no Exception, such as a skip or an exit, is first turned into a ClaimError, so that
    pytest reports it as a failure.
    """
    failure = error if isinstance(error, Exception) else ClaimError(explain(error))
    failure.add_note("Raised while drawing a figure.")
    return failure


def _as_returned_check(decided: DecidedCheck) -> Check:
    """Make the object that a verb returns for a check, which prints as its sentence.

    The record keeps only a part of a very long sample. A measurement gets all its values back,
    since the user may compute with them.
    """
    check, sample = decided
    if check.is_measurement and sample and len(sample.values) > len(check.values):
        # `seeds` must be as long as `values`. The check no longer has all the true seeds, so the
        # numbers 0, 1, 2, ... take their place.
        positions = list(range(len(sample.values)))
        check = structs.replace(check, values=sample.values.tolist(), seeds=positions)
    return ShownCheck(**structs.asdict(check))
