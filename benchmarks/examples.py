"""Yes-or-no examples: how many a check reads, and how often it is wrong, beside McNemar's test."""

import contextlib
import math
import tempfile

import numpy as np
from scipy.stats import binom

from pytest_claims import Session, sampled_from, trial
from pytest_claims.rules import rule_for

ALPHA, LENGTH, BLOCKS, LISTS = 0.001, 500, 200, 20_000


def is_right(*, example, side):
    return example[side]


def mcnemar(wins, losses):
    """The exact one-sided p-value."""
    return binom.sf(wins - 1, wins + losses, 0.5)


def real_checks():
    pairs = [(True, False)] * 125 + [(False, True)] * 25 + [(True, True)] * 350
    example = sampled_from([(*pair, number) for number, pair in enumerate(pairs)])
    sides = [trial(is_right, example=example, side=side) for side in (0, 1)]
    for block in range(1, BLOCKS + 1):
        with Session(seed=block, verify=False) as session:
            yield session.claim("The first is better.").greater(*sides)


def is_supported(differences, rule):
    """A tie changes no bet, so only the looks after a win can be the first to support."""
    x = differences[differences != 0]
    leads = np.cumsum(x)
    looks = np.flatnonzero((x > 0) & (leads >= 10)) + 1  # a lead of 9 gains at most 2 ** 9
    return any(rule.verdict(x[:count]) == "supported" for count in looks)


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    checks = list(real_checks())
low, median, high = np.quantile([check.size for check in checks], [0.1, 0.5, 0.9])
supported = sum(check.verdict == "supported" for check in checks)
print(f"125 wins, 25 losses: {supported} of {BLOCKS} supported, median {median:.0f} examples read")
print(f"  80% read {low:.0f} to {high:.0f}; McNemar reads {LENGTH}, p = {mcnemar(125, 25):.1g}")

rule = rule_for("greater", (0, math.inf), ALPHA, None, (-1, 1), is_yes_or_no=True)
rng = np.random.default_rng(0)
cases = [(share / 2, share / 2) for share in (0.01, 0.05, 0.3, 1)] + [(0.15, 0.05), (0.1, 0.05)]
for win, loss in cases:
    count = LISTS if win == loss else LISTS // 10
    lists = rng.choice([1.0, -1.0, 0.0], (count, LENGTH), p=[win, loss, 1 - win - loss])
    ours = np.mean([is_supported(each, rule) for each in lists])
    theirs = np.mean(mcnemar((lists > 0).sum(axis=1), (lists < 0).sum(axis=1)) < ALPHA)
    print(f"wins {win:.1%}, losses {loss:.1%}: supported {ours:.3%}, by McNemar {theirs:.3%}")
