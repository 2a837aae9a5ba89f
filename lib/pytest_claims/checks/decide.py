"""When a sample of trials decides its question, and with what verdict."""

from collections.abc import Callable, Iterable
from dataclasses import replace as replace_fields

import numpy as np
from msgspec.structs import replace

from pytest_claims.checks import remarks, yes_or_no
from pytest_claims.checks.on_trials import identical
from pytest_claims.checks.on_trials.sample import Observation
from pytest_claims.checks.question import Question
from pytest_claims.checks.recording import (
    concluded_on,
    condition_of,
    never_varied,
    unanswered,
)
from pytest_claims.checks.results_table import DecidedCheck
from pytest_claims.checks.yes_or_no import SideValues
from pytest_claims.errors import ClaimError, explain
from pytest_claims.record import Check
from pytest_claims.rules import Rule, rule_for
from pytest_claims.rules.best import CheckSample
from pytest_claims.rules.fixed import BinomialTest
from pytest_claims.rules.sequences import Values, leans_out_of, mean_and_spread
from pytest_claims.rules.verdicts import MAX_IDENTICAL, Conclusion, SequentialRule
from pytest_claims.seeds import MAX_SEEDS

# A look reads the whole sample. Beyond this many seeds the looks thin out, to keep time linear.
_SEEDS_WITH_EVERY_LOOK = 1024


class Aborted(Exception):
    """Deciding ended in an error. `check` holds what was known by then."""

    def __init__(self, check: Check, error: BaseException) -> None:
        if check.replay:
            error.add_note(f"Replay it with: {check.replay}")
        self.check, self.error = replace(check, verdict="error", error=explain(error)), error


def rule_of(q: Question) -> Rule:
    terms = q.verb, q.region, q.alpha, q.resolution, q.bounds
    return rule_for(*terms, q.one_look, q.is_yes_or_no, q.allows_for_skew, q.least_seeds)


class _Tally:
    """A growing sample of trials as arrays, and the question that its values make of a check."""

    def __init__(self, question: Question, size: int) -> None:
        self._question, self._numbers = question, np.empty((1 + len(question.sides), size))
        self.sample: list[Observation] = []
        self.rounding, self._are_conditions, self._are_zero_or_one = 0.0, True, True

    def add(self, observation: Observation) -> None:
        self._numbers[:, len(self.sample)] = observation.value, *observation.sides
        self.sample.append(observation)
        self.rounding = max(self.rounding, observation.rounding)
        self._are_conditions &= observation.is_yes_or_no
        self._are_zero_or_one &= set(observation.operands) <= {0, 1}

    @property
    def x(self) -> Values:
        return self._numbers[0, : len(self.sample)]

    @property
    def read(self) -> SideValues:
        sides = list(self._numbers[1:, : len(self.sample)])
        operands = len(self.sample[0].operands)
        return SideValues(sides, self._are_conditions, operands, self._are_zero_or_one)

    def question(self) -> Question:
        question, read = self._question, self.read
        is_one_run = identical.is_one_run(question, self.sample)
        if not is_one_run and (exact := yes_or_no.exact_question(question, read)):
            return exact
        # Against a plain number, or a side that never varies, no second side cancels the skew.
        is_alone = any(np.ptp(side) <= 2 * self.rounding for side in read.sides)
        return replace_fields(
            question, allows_for_skew=is_alone or leans_out_of(question.region, self.x)
        )


def read_until_decided(
    question: Question, observations: Iterable[Observation], waiting: Callable[[int | None], None]
) -> None:
    """Take observations until the rule is satisfied, or there are no more.

    `waiting` is told the least number of seeds, whenever support waits for nothing else.
    """
    __tracebackhide__ = True
    tally, next_look = _Tally(question, len(question.seeds or ()) or question.max_seeds or 0), 1
    for count, observation in enumerate(observations, 1):
        tally.add(observation)
        if count >= next_look and question.alpha and not question.one_look:
            next_look = count + 1 + count // _SEEDS_WITH_EVERY_LOOK
            rule = rule_of(asked := tally.question())
            assert isinstance(rule, SequentialRule)
            rule = replace_fields(rule, least=max(rule.least, question.min_seeds or 0))
            if count >= (question.min_seeds or 0) and _may_stop(asked, rule, tally):
                return
            waiting(rule.least if rule.only_waits(tally.x, tally.rounding) else None)


def conclude(question: Question, sample: list[Observation], is_noisy: bool) -> DecidedCheck:
    """The verdict on a sample of trials, with the remarks on it."""
    tally = _Tally(question, len(sample))
    for observation in sample:
        tally.add(observation)
    question, x, read = tally.question(), tally.x, tally.read
    found = rule_of(question).conclude(x, tally.rounding)
    if question.verb == "usually" and identical.is_one_run(question, sample):
        found = Conclusion("inconclusive", identical=True)
    if found.identical and identical.is_evidence(question, sample):
        found = found._replace(verdict="supported")
    compared = list(np.array([o.compared for o in sample]).T)
    condition = condition_of(question, compared)
    is_varying = question.examples is None or not question.is_yes_or_no
    check = replace(
        concluded_on(question, found, x, read),
        seeds=[o.seed for o in sample],
        values=x.tolist(),
        means=[mean_and_spread(side)[0] for side in read.sides if len(read.sides) == 2],
        condition=condition,
        never_varied=never_varied(compared if condition else read.sides) if is_varying else [],
        notes=list(remarks.on_sample(question, sample, found, is_noisy)),
    )
    pairing = "the run's seeds" if question.examples is None else id(question.examples.items)
    return DecidedCheck(check, CheckSample(x, pairing, tally.rounding))


def _may_stop(question: Question, rule: SequentialRule, tally: _Tally) -> bool:
    if question.verb == "usually" and identical.is_one_run(question, tally.sample):
        return len(tally.sample) >= MAX_IDENTICAL
    if not rule.is_decided(tally.x, tally.rounding):
        return False
    if question.examples is not None:  # a long run of ties is normal, and may yet end
        return not rule.is_stuck(tally.x, tally.rounding)
    # Sides that agree may yet differ on a rare seed, so they read the whole budget.
    return question.is_yes_or_no or not identical.is_evidence(question, tally.sample)


def refuse_undecidable(question: Question, rule: Rule, size: int) -> None:
    """A sample that could never give the verdict that the claim needs is not worth drawing."""
    if question.expects_refutation and question.verb != "measure":
        if not isinstance(rule, BinomialTest):
            return
        rule = BinomialTest(1 - rule.share, rule.alpha)
    if (fewest := rule.fewest_seeds()) is not None and fewest <= size:
        return
    given, noun, cure = f"A budget of max_seeds={size}", "seeds", ""
    if question.one_look:
        given = f"{size} recorded runs" if question.is_recorded else f"seeds={size}"
        noun, cure = "runs", " Use more, or a larger alpha."
    if question.examples is not None and size == question.examples.count:
        noun, cure = f"{question.examples.noun}s", " Use a longer one."
        given = f"A list of {size} {noun}"
    needed = f"at least {fewest}" if fewest else f"over {MAX_SEEDS}"
    step = f" and resolution={question.resolution:g}" if question.resolution else ""
    aim = "refute" if question.expects_refutation else "support"
    refusal = ClaimError(
        f"{given} can never {aim} this check: at alpha {question.alpha:g}{step} it takes {needed} "
        f"{noun} even if every one agrees.{cure}"
    )
    raise Aborted(unanswered(question), refusal)
