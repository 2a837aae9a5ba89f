"""Negative controls: each headline claim, in its own code, fails on a broken experiment."""

import pytest

from harness import ROOT

SMALL_DIGITS = """
from trainlab import digits
real = digits.train
def train(*, seed, n, **settings):
    return real(seed=seed, n={n}, **settings | dict(hidden=(256,)))
digits.train = train
"""

BREAKAGES = f"""
from functools import partial
from trainlab import metrics, propagation, search

# Xavier's weights under He's name, and He's under Xavier's.
variance = propagation.WEIGHT_VARIANCE
variance["he"], variance["xavier"] = variance["xavier"], variance["he"]

# Balanced classes.
metrics.detect_faults = partial(metrics.detect_faults, fault_rate=0.5)

# A "random" search that is the grid.
points = search.unit_points
search.unit_points = lambda rng, method: points(rng, "grid")

# The extra data ignored.
{SMALL_DIGITS.format(n="min(n, 100)")}
"""


def run_claims(project, breakage, *args):
    project.write(breakage, "breakage.py", prelude="")
    claims = ("-c", "tox.ini", "--rootdir=.", "--confcutdir", ROOT / "claims", ROOT / "claims")
    return project.run("-p", "breakage", *claims, *args, timeout=300)


def test_a_broken_experiment_refutes_each_headline_claim(project):
    run = run_claims(project, BREAKAGES, "-m", "headline")
    assert {name: (c["verdict"], c["outcome"]) for name, c in run.claims.items()} == {
        "he_preserves_the_signal": ("refuted", "failed"),
        "xavier_halves_the_variance": ("refuted", "failed"),
        "xavier_halves_the_standard_deviation": ("refuted", "xfailed"),  # false of He's weights too
        "more_data_beats_dropout": ("refuted", "failed"),
        "accuracy_misleads": ("refuted", "failed"),
        "random_search_beats_grid_search": ("refuted", "failed"),
    }


def test_the_smaller_network_is_not_what_fails_the_control(project):
    run = run_claims(project, SMALL_DIGITS.format(n="n"), "-k", "more_data_beats_dropout or harder")
    assert run.verdicts == {"more_data_beats_dropout": "supported"}
    assert "Left out 2 claims: marked slow." in run.text


def test_without_the_lesson_extra_one_line_says_what_to_install(project, mode):
    project.write("import sys\nsys.modules['torch'] = None", "no_torch.py", prelude="")
    run = project.run("-p", "no_torch", "-c", "tox.ini", *mode, ROOT / "claims", agree=False)
    (line,) = run.output.strip().splitlines()
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert 'pip install ".[lesson]"' in line
