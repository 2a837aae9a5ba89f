"""Handing each question of a claim to the code in `checks/` that decides its kind.

With `--claims-replay`, nothing is decided. The question's experiments run on that one seed, and
their values become lines for the terminal.
"""

import dataclasses

from pytest_claims.checks.build_check import unanswered_check
from pytest_claims.checks.decision import DecidedCheck
from pytest_claims.checks.on_rows import recorded_check, summary_check
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.percentages import with_unit_checked
from pytest_claims.checks.question import Question
from pytest_claims.checks.table_measuring import measure_or_count_diverged
from pytest_claims.checks.tuning.tuner import Tuner, with_choices
from pytest_claims.quantities.quantity import Quantity
from pytest_claims.reports import choices
from pytest_claims.seeds import is_tuning_seed
from pytest_claims.settings import Settings

__tracebackhide__ = True


class QuestionDecider:
    """Decides the questions of one claim, or replays them.

    Attributes
    ----------
    replay_lines
        What `--claims-replay` prints for the questions so far.
    """

    def __init__(self, settings: Settings, trial_checks: TrialChecks, tuner: Tuner) -> None:
        """`trial_checks` decides the checks that need trials, and `tuner` chooses for `best_of`."""
        self._settings = settings
        self._trial_checks = trial_checks
        self._tuner = tuner
        self.replay_lines: list[str] = []

    def decide_and_check_unit(self, question: Question) -> DecidedCheck:
        """Decide a question, and then check that any side in the unit "%" is a fraction.

        A side with a mean such as 90.8, in place of 0.908, gets a note or is refused.
        """
        if question.is_cell:  # a NaN or an infinity is no error here: the cell counts such runs
            decided = measure_or_count_diverged(question, self.decide)
        else:
            decided = self.decide(question)
        return DecidedCheck(with_unit_checked(question, decided.check), decided.sample)

    def decide(self, question: Question) -> DecidedCheck:
        """Make any choices of `best_of`, and decide the question. A replay leaves it unanswered."""
        replayed_seed = self._settings.replay
        if replayed_seed is not None:
            self._replay(question, replayed_seed)
            return DecidedCheck(unanswered_check(question), sample=None)
        question_on_winners = self._tuner.tuned_question(question)
        check, sample = self._decide_by_kind(question_on_winners)
        # Only the original question still has its calls of `best_of`, and so knows its choices.
        choices_made = self._tuner.choices_in(question)
        return DecidedCheck(with_choices(check, choices_made), sample)

    def _decide_by_kind(self, question: Question) -> DecidedCheck:
        """Hand a question to the code that decides its kind."""
        root = self._settings.root
        if question.summaries:
            return summary_check.decide(question, root, self._trial_checks)
        if question.is_recorded:
            return recorded_check.decide(question, root, self._trial_checks)
        return self._trial_checks.decide(question)

    def _replay(self, question: Question, seed: int) -> None:
        """Run a question's experiments on one seed, and add their values to `replay_lines`."""
        if not question.experiments:  # it reads only recorded runs, so there is nothing to run
            return
        if question.tunings and is_tuning_seed(seed):
            # The check itself never reads this seed, so show how the candidates scored on it.
            self.replay_lines += self._tuner.replay_tuning_seed(question, seed)
            return
        question_on_winners = self._tuner.tuned_question(question)
        for choice in self._tuner.choices_in(question):  # say first which candidates have won
            self.replay_lines.append(choices.describe_winner(choice))
        for sides in _sides_of_each_replay(question_on_winners):
            self._replay_sides(question, sides, seed)

    def _replay_sides(self, question: Question, sides: list[Quantity], seed: int) -> None:
        """Run these sides of a question on one seed, and add their values to `replay_lines`.

        A side that reads recorded columns is left out, since a seed's trials don't give its value.
        """
        sides_on_trials = [side for side in sides if not side.columns]
        if sides_on_trials:
            replayed = dataclasses.replace(question, sides=sides_on_trials)
            self.replay_lines += self._trial_checks.replay(replayed, seed)


def _sides_of_each_replay(question: Question) -> list[list[Quantity]]:
    """Return the lists of quantities to replay together: usually one list, with all the sides.

    A summary has no value on a single seed. So each of its parts, such as one task's quantity, is
    replayed on its own.
    """
    parts = [part for summary in question.summaries for part in summary.parts]
    if parts:
        return [[part] for part in parts]
    return [list(question.sides)]
