"""Negative controls: each headline claim, in its own code, fails on a broken experiment."""

import runpy
from functools import partial

import pytest

from harness import ROOT
from trainlab import digits, metrics, propagation, search

real_train = digits.train


def small_network(*, seed, n, **settings):
    return real_train(seed=seed, n=n, hidden=(256,), **settings)


def ignores_the_extra_data(*, seed, n, **settings):
    return small_network(seed=seed, n=min(n, 100), **settings)


@pytest.fixture(autouse=True)
def importable_claims(monkeypatch, pytestconfig):
    for mark in ("digits", "slow"):
        pytestconfig.addinivalue_line("markers", mark)
    monkeypatch.syspath_prepend(ROOT)


def load(file):
    """Afresh, so that it imports what a test has patched."""
    return runpy.run_path(str(ROOT / "claims" / f"test_{file}.py"), run_name=f"claims.test_{file}")


def verdict_of(session, file, name):
    load(file)[f"test_{name}"](session.claim(name))
    session.close()
    return session.record.claims[0].verdict


@pytest.mark.parametrize(
    "name",
    [
        "he_preserves_the_signal",
        "xavier_halves_the_variance",
        "xavier_halves_the_standard_deviation",  # false of He's weights too
    ],
)
def test_he_and_xavier_swapped(session, monkeypatch, name):
    variance = propagation.WEIGHT_VARIANCE
    swapped = variance | {"he": variance["xavier"], "xavier": variance["he"]}
    monkeypatch.setattr(propagation, "WEIGHT_VARIANCE", swapped)
    assert verdict_of(session, "initialisation", name) == "refuted"


def test_balanced_classes(session, monkeypatch):
    monkeypatch.setattr(metrics, "detect_faults", partial(metrics.detect_faults, fault_rate=0.5))
    assert verdict_of(session, "metrics", "accuracy_misleads") == "refuted"


def test_a_random_search_that_is_the_grid(session, monkeypatch):
    points = search.unit_points
    monkeypatch.setattr(search, "unit_points", lambda rng, method: points(rng, "grid"))
    assert verdict_of(session, "hyperparameters", "random_search_beats_grid_search") == "refuted"


@pytest.mark.parametrize(
    ("train", "verdict"), [(ignores_the_extra_data, "refuted"), (small_network, "supported")]
)
def test_the_extra_data_ignored(session, monkeypatch, train, verdict):
    """The second case shows that the smaller network is not what fails the first."""
    monkeypatch.setattr(digits, "train", train)
    assert verdict_of(session, "overfitting", "more_data_beats_dropout") == verdict


def test_there_are_five_headline_claims_in_the_lessons_order():
    files = ("splitting", "initialisation", "normalisation", "overfitting", "metrics")
    modules = [load(file) for file in (*files, "hyperparameters")]
    assert [module["pytestmark"].args for module in modules] == [(n,) for n in range(1, 7)]
    marks = [
        [mark.name for mark in getattr(test, "pytestmark", [])]
        for module in modules
        for name, test in module.items()
        if name.startswith("test_")
    ]
    headlines = [set(names) - {"digits"} for names in marks if "headline" in names]
    assert headlines == [{"headline"}] * 5


def test_without_the_lesson_extra_one_line_says_what_to_install(project, mode):
    project.write("import sys\nsys.modules['torch'] = None", "no_torch.py", prelude="")
    run = project.run("-p", "no_torch", "-c", "tox.ini", *mode, ROOT / "claims", agree=False)
    (line,) = run.output.strip().splitlines()
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert 'pip install ".[lesson]"' in line
