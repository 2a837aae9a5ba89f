"""The rule that a check gets, for the benchmarks that apply it to many runs at once."""

import contextlib
import random
import tempfile
from dataclasses import replace

from pytest_claims import Session, trial
from pytest_claims.rules.verdicts import SequentialRule


def normal(*, seed: int, mean: float) -> float:
    return random.Random(f"{seed} {mean}").gauss(mean)


def rule_of(against_a_number: bool, min_seeds: int | None = None) -> SequentialRule:
    """Of `claim.greater` with no margin, as the record of a real check gives it."""
    ours, theirs = (trial(normal, mean=mean).local() for mean in (5, 0))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), Session() as session:
        claim = session.claim("It is greater.")
        check = claim.greater(ours, 0 if against_a_number else theirs, min_seeds=min_seeds)
    assert (check.verdict, check.allows_for_skew) == ("supported", against_a_number)
    return check.sequential_rule()


def with_resolution(rule: SequentialRule, resolution: float) -> SequentialRule:
    return replace(rule, sequence=replace(rule.sequence, resolution=resolution))
