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
        """Measure every point of a line. Its check gets this record key and this label."""
        started = time.perf_counter()
        questions = [replace_fields(each, key=key, label=label) for each in request.questions]
        with naming_line(request.name):
            if request.x is None:
                parts = [self._measure_whole_line(questions[0])]
            else:
                parts = list(map(self._measure_one_point, questions, request.x))
            check = _check_of_line([part.last_check for part in parts])
            if not check.diverged:
                check = with_unit_checked(questions[-1], check)
        choices = self.tuner.choices_in(questions[-1])
        check = replace(check, choices=choices, seconds=time.perf_counter() - started)
        return MeasuredLine(_line_entry(request.name, parts, check), check)

    def _measure_whole_line(self, question: Question) -> MeasuredPoints:
        """Measure a quantity that holds all the points: a log, or an array from each trial."""
        tuned = self.tuner.tuned_question(question)
        if tuned.is_recorded:
            return measure_log(tuned, self.x_name, self.root)
        return measure_on_trials(tuned, self.trials, x=None)

    def _measure_one_point(self, question: Question, x: X) -> MeasuredPoints:
        """Measure one point of a line that was given as a dict."""
        if not question.is_recorded and not question.summaries:
            return measure_on_trials(self.tuner.tuned_question(question), self.trials, x)
        check = measure_or_count_diverged(question, self.decide).check
        return MeasuredPoints([point_of_check(check, x)], check)


def replayed_questions(curve: CurveRequest, curve_name: str) -> list[Question]:
    """List the questions that `--claims-replay` runs for a curve, each under its line's label.

    A replay shows the trials' results and then one number. Of a whole line, that is how many of its
    points have diverged.
    """
    questions = []
    for line in curve.lines:
        label = f"{curve_name}: {line.name}"
        for question in line.questions:
            sides = question.sides if line.x else [question.sides[0].map(count_diverged_points)]
            questions.append(replace_fields(question, label=label, sides=sides))
    return questions


def count_diverged_points(points: Any) -> int:
    """Count the values of a list or a dict that are NaN or infinite."""
    values = list(points.values()) if isinstance(points, Mapping) else points
    return int(np.count_nonzero(~np.isfinite(values)))


def _check_of_line(checks: list[Check]) -> Check:
    """Return the last point's check, with the notes and experiments of all the line's points.

    It is verified only if they all are.
    """
    notes = dict.fromkeys(note for check in checks for note in check.notes)
    experiments = {entry.call: entry for check in checks for entry in check.experiments}
    unverified = [check for check in checks if check.is_unverified]
    least_verified = unverified[0] if unverified else checks[-1]
    return replace(
        checks[-1],
        notes=list(notes),
        experiments=list(experiments.values()),
        verified=least_verified.verified,
        unverified_cause=least_verified.unverified_cause,
    )


def _line_entry(name: str, parts: list[MeasuredPoints], check: Check) -> CurveLine:
    """Join the measured parts of a line to its entry in the record. `check` stands for the line."""
    points = [point for part in parts for point in part.points]
    _, noun = check.observations  # such as (30, "seed")
    return CurveLine(
        name=name,
        key=check.key,
        noun=noun,
        unverified=check.is_unverified,
        longest_run_end=parts[-1].longest_run_end,
        x=[point.x for point in points],
        means=[point.mean for point in points],
        sds=[point.sd for point in points],
        lows=[point.low for point in points],
        highs=[point.high for point in points],
        runs=[point.runs for point in points],
        diverged=[point.diverged for point in points],
    )
