"""Making the choices of one claim, and putting the winners into its quantities."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace as replace_fields

from msgspec.structs import replace

from pytest_claims.checks.build_check import unanswered_check
from pytest_claims.checks.decision import Aborted
from pytest_claims.checks.on_trials.announcer import Announce
from pytest_claims.checks.on_trials.usage import TrialUsage
from pytest_claims.checks.question import Question
from pytest_claims.checks.results_table import TableRequest
from pytest_claims.checks.tuning import recorded_scores, trial_scores
from pytest_claims.checks.tuning.recorded_scores import TuningRuns
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.inputs import Tuning, tunings_of
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.quantities.substitution import with_winners
from pytest_claims.record import Check, ChoiceEntry
from pytest_claims.trials.engine import Engine

__tracebackhide__ = True


class Tuner:
    """Makes the choice of each `best_of` when a claim first reads it, and then keeps to it."""

    def __init__(self, engine: Engine, announce: Announce, usage: TrialUsage) -> None:
        """`announce` shows each seed in the progress line. `usage` counts the claim's trials."""
        self._root = engine.settings.root
        self._trial_scorer = trial_scores.TrialScorer(engine, announce, usage)
        self._choice_of: dict[Tuning, ChoiceEntry] = {}
        self._tuning_runs_of: dict[Tuning, TuningRuns] = {}  # only for recorded candidates

    @property
    def choices(self) -> list[ChoiceEntry]:
        """The choices that the claim has made so far."""
        return list(self._choice_of.values())

    def choices_in(self, question: Question) -> list[ChoiceEntry]:
        """List the choices on which a question rests."""
        return [self._choice(tuning) for tuning in question.tunings]

    def tuned(self, quantities: Sequence[Quantity]) -> list[Quantity]:
        """Return the quantities with a winner in the place of each `best_of`.

        The quantities are taken to be rivals: recorded runs on which any of them was tuned are left
        out of them all. An error in a tuning trial is raised as it is, and not as `Aborted`, since
        there is no check to abort.
        """
        try:
            return self._choose_and_put_in_winners(quantities, tunings_of(quantities))
        except Aborted as aborted:
            error = aborted.error
        raise error  # outside the handler, so that `Aborted` is not chained to it

    def tuned_question(self, question: Question) -> Question:
        """Return the question with a winner in the place of each `best_of`.

        An error in a tuning trial is raised as `Aborted`.
        """
        # A table's cell also leaves out the runs on which other cells of its column were tuned.
        tunings = [*question.tunings, *question.tunings_of_column]
        if not tunings:
            return question
        _refuse_tuning_seeds(question)
        try:
            sides = self._choose_and_put_in_winners(question.sides, tunings)
        except Aborted as aborted:
            raise _as_error_of(question, aborted) from None
        return replace_fields(question, sides=sides)

    def replay_tuning_seed(self, question: Question, seed: int) -> list[str]:
        """Run the candidates that the question scores on this seed, and return lines to show."""
        lines: list[str] = []
        for tuning in _tunings_on_trials(question):
            if seed in trial_scores.seeds_of(tuning):
                lines += self._trial_scorer.replay(tuning, self.tuned(tuning.scores), seed)
        return lines

    def _choose_and_put_in_winners(
        self, quantities: Sequence[Quantity], tunings: Sequence[Tuning]
    ) -> list[Quantity]:
        """Replace each of these tunings by its winner, and leave out the recorded tuning runs.

        Any tuning that has no choice yet is carried out first.
        """
        winners = {tuning: tuning.names.index(self._choice(tuning).chosen) for tuning in tunings}
        tuning_runs = [self._tuning_runs_of[tuning] for tuning in tunings if tuning.is_recorded]
        return [
            recorded_scores.without_tuning_runs(with_winners(quantity, winners), tuning_runs)
            for quantity in quantities
        ]

    def _choice(self, tuning: Tuning) -> ChoiceEntry:
        """Return a tuning's choice, and make it first if the claim has not done so yet."""
        if tuning in self._choice_of:
            return self._choice_of[tuning]
        # A candidate may contain a `best_of` of its own, which has to be settled first.
        scores = self._choose_and_put_in_winners(tuning.scores, tuning.inner_tunings)
        if tuning.is_recorded:
            choice, tuning_runs = recorded_scores.choose_on_first_runs(tuning, scores, self._root)
            self._tuning_runs_of[tuning] = tuning_runs
        else:
            choice = self._trial_scorer.choose(tuning, scores)
        self._choice_of[tuning] = choice
        return choice


def with_choices(check: Check, choices: list[ChoiceEntry]) -> Check:
    """Add its choices to a check, and a note if the winner seems to be the check's other side."""
    sides_always_tie = check.identical and check.estimate == 0
    if choices and sides_always_tie:
        note = (
            "If best_of has chosen the very setting that it is compared with, then tuning has "
            "gained nothing, and that is why the sides are the same."
        )
        check = replace(check, notes=[*check.notes, note])
    return replace(check, choices=choices)


def with_tunings_of_columns(table: TableRequest) -> TableRequest:
    """Tell each cell of a table about all the tunings of recorded runs in its column.

    If one cell is tuned on the seeds 0 to 2, every cell of the column has to leave those seeds out.
    Otherwise the cells would have different runs, and could not be compared in pairs.
    """
    tunings_by_column: dict[int, list[Tuning]] = defaultdict(list)
    for (_, column), question in table.questions.items():
        for tuning in question.tunings:
            if tuning.is_recorded:
                tunings_by_column[column].append(tuning)
    questions = {
        (row, column): replace_fields(question, tunings_of_column=tunings_by_column[column])
        for (row, column), question in table.questions.items()
    }
    return replace_fields(table, questions=questions)


def _tunings_on_trials(question: Question) -> list[Tuning]:
    return [tuning for tuning in question.tunings if not tuning.is_recorded]


def _refuse_tuning_seeds(question: Question) -> None:
    """Refuse a `reproduces` that names a seed on which its quantity is chosen.

    No other check can come to such a seed, since no seed block has one.
    """
    for tuning in _tunings_on_trials(question):
        common_seeds = set(question.seeds or ()) & set(trial_scores.seeds_of(tuning))
        if common_seeds:
            raise ClaimError(
                f"{tuning.text} chooses on the seed {min(common_seeds)}, so no check may read it. "
                "Give other seeds."
            )


def _as_error_of(question: Question, aborted: Aborted) -> Aborted:
    """Make the error of a tuning trial that of the question, and keep its command to replay."""
    of_question = Aborted(unanswered_check(question), aborted.error)
    # The command is added only now, or `Aborted` would note it on the error a second time.
    of_question.check = replace(of_question.check, replay=aborted.check.replay)
    return of_question
