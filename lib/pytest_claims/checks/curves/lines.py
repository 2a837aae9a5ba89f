"""Measuring one line of a curve, whichever way it was given, and making its entry in the record."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from dataclasses import replace as replace_fields
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks.curves.on_log import measure_log
from pytest_claims.checks.curves.on_trials import measure_on_trials
from pytest_claims.checks.curves.points import MeasuredPoints, point_of_check
from pytest_claims.checks.curves.request import CurveRequest, LineRequest, naming_line
from pytest_claims.checks.decision import DecidedCheck
from pytest_claims.checks.on_trials.trial_checks import TrialChecks
from pytest_claims.checks.percentages import with_unit_checked
from pytest_claims.checks.question import Question
from pytest_claims.checks.table_measuring import measure_or_count_diverged
from pytest_claims.checks.tuning.tuner import Tuner
from pytest_claims.record import Check, CurveLine, X

__tracebackhide__ = True


class MeasuredLine(NamedTuple):
    """A line with all its points, and the measurement of the last, which stands for the line."""

    line: CurveLine
    check: Check


@dataclass(frozen=True)
class LineMeasurer:
    """Measures the lines of one curve.

    Attributes
    ----------
    x_name
        What the x axis shows. For a log, it is the column of the steps.
    trials
        Runs the claim's trials.
    tuner
        Makes the choice of each `best_of`.
    root
        The folder in which the paths of recorded runs are looked up.
    decide
        Decides an ordinary question, such as one on recorded runs or on a metric.
    """

    x_name: str
    trials: TrialChecks
    tuner: Tuner
    root: str
    decide: Callable[[Question], DecidedCheck]

    def measure(self, request: LineRequest, key: str, label: str) -> MeasuredLine:
        """Measure every point of a line, and make the one check that stands for the line.

        That check gets the record key `key` and the label `label`.
        """
        started = time.perf_counter()
        questions = [replace_fields(each, key=key, label=label) for each in request.questions]
        with naming_line(request.name):
            pieces = self._measure_points(request, questions)
            check = _check_of_line([piece.last_check for piece in pieces])
            if not check.diverged:  # a diverged check has no mean in the unit of the line
                check = with_unit_checked(questions[-1], check)
        choices = self.tuner.choices_in(questions[-1])
        check = replace(check, choices=choices, seconds=time.perf_counter() - started)
        return MeasuredLine(_line_entry(request.name, pieces, check), check)

    def _measure_points(
        self, request: LineRequest, questions: list[Question]
    ) -> list[MeasuredPoints]:
        """Measure a line's points: all at once, or one at a time if they were given as a dict."""
        if request.x is None:  # the line is a single quantity, and so has a single question
            return [self._measure_whole_line(questions[0])]
        pairs = zip(questions, request.x, strict=True)
        return [self._measure_one_point(question, x) for question, x in pairs]

    def _measure_whole_line(self, question: Question) -> MeasuredPoints:
        """Measure a quantity that holds all the points: a log, or an array from each trial."""
        tuned = self.tuner.tuned_question(question)
        if tuned.is_recorded:
            return measure_log(tuned, self.x_name, self.root)
        return measure_on_trials(tuned, self.trials, x=None)

    def _measure_one_point(self, question: Question, x: X) -> MeasuredPoints:
        """Measure one point of a line that was given as a dict."""
        if question.is_recorded or question.summaries:
            # This is measured as the cell of a table is. `decide` sees to any `best_of` itself.
            check = measure_or_count_diverged(question, self.decide).check
            return MeasuredPoints([point_of_check(check, x)], check)
        return measure_on_trials(self.tuner.tuned_question(question), self.trials, x)


def replayed_questions(curve: CurveRequest, curve_name: str) -> list[Question]:
    """List the questions that `--claims-replay` runs for a curve, each under its line's label.

    A replay prints the trials' results, and then the value of the question's side, which must be
    one number. A point of a dict is one number already. A quantity that holds a whole line is not,
    so its replay counts the diverged points instead.
    """
    questions = []
    for line in curve.lines:
        label = f"{curve_name}: {line.name}"
        for question in line.questions:
            sides = question.sides
            holds_whole_line = not line.x
            if holds_whole_line:
                sides = [sides[0].map(count_diverged_points)]
            questions.append(replace_fields(question, label=label, sides=sides))
    return questions


def count_diverged_points(points: Any) -> int:
    """Count the values of a list or a dict that are NaN or infinite."""
    values = list(points.values()) if isinstance(points, Mapping) else points
    return int(np.count_nonzero(~np.isfinite(values)))


def _check_of_line(checks: list[Check]) -> Check:
    """Merge the checks of a line's points into one check, which stands for the line.

    It has the numbers of the last point, and the notes and experiments of all points, each once. If
    any point is unverified, so is the line, for the same cause as the first such point.
    """
    notes = dict.fromkeys(note for check in checks for note in check.notes)
    experiments = {entry.call: entry for check in checks for entry in check.experiments}
    unverified = [check for check in checks if check.is_unverified]
    source_of_verified = unverified[0] if unverified else checks[-1]
    return replace(
        checks[-1],
        notes=list(notes),
        experiments=list(experiments.values()),
        verified=source_of_verified.verified,
        unverified_cause=source_of_verified.unverified_cause,
    )


def _line_entry(name: str, pieces: list[MeasuredPoints], check: Check) -> CurveLine:
    """Make a line's entry in the record, from its points and the `check` that stands for it."""
    points = [point for piece in pieces for point in piece.points]
    _, noun = check.observations  # such as (30, "seed")
    return CurveLine(
        name=name,
        key=check.key,
        noun=noun,
        unverified=check.is_unverified,
        longest_run_end=pieces[-1].longest_run_end,
        x=[point.x for point in points],
        means=[point.mean for point in points],
        sds=[point.sd for point in points],
        lows=[point.low for point in points],
        highs=[point.high for point in points],
        runs=[point.runs for point in points],
        diverged=[point.diverged for point in points],
    )
