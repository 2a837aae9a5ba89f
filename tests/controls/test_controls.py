"""Negative controls: each family of the lesson's claims is refuted by an experiment in which its
statement is false. The claims' own code runs, and only the experiment is changed."""

import re
import runpy
from functools import partial
from inspect import signature

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from torch import nn

from harness import QUICK, ROOT
from pytest_claims import Session
from trainlab import (
    augmentation,
    depth,
    digits,
    language,
    metrics,
    networks,
    normalisation,
    propagation,
    rare_classes,
    regularisation,
    remedies,
    search,
    series,
    splitting,
    transformer,
)

pytestmark = pytest.mark.forks

FILES = "splitting", "initialisation", "normalisation", "overfitting", "remedies"
FILES += "language_model", "metrics", "hyperparameters"
real_train, real_split, real_points = digits.train, splitting.split_wine, search.unit_points
VARIANCE = propagation.WEIGHT_VARIANCE
START_OF_TEXT = language.read_text()[:3000]


def changed(fn, **how):
    """`fn`, with each of these arguments passed through a function or set to a value."""

    def experiment(*, seed, **given):
        arguments = signature(fn).bind_partial(**given)
        arguments.apply_defaults()
        values = arguments.arguments
        return fn(
            seed=seed, **values | {n: h(values) if callable(h) else h for n, h in how.items()}
        )

    return experiment


def small(**how):
    """The digits experiment on a network that trains in a moment."""
    return digits, "train", changed(real_train, hidden=(128,), steps=100, **how)


def swapped(one, other):
    return propagation, "WEIGHT_VARIANCE", VARIANCE | {one: VARIANCE[other], other: VARIANCE[one]}


def noisy_just_before_the_future(seed):
    return np.random.default_rng(seed).normal(0, np.repeat([1, 10, 1], [300, 90, 110]))


def weights_with_a_mean(*, seed):
    rng = np.random.default_rng(seed)
    x, w = np.abs(rng.normal(size=(200, 64))), rng.normal(1, 0.1, (64, 64))
    return {"measured": (x @ w).var(), "predicted": 64 * w.var() * np.mean(x**2)}


def chosen_the_other_way(*, seed):
    scores = real_choice(seed=seed)
    return {
        f"{kind}_on_{one}": scores[f"{kind}_on_{other}"]
        for kind in ("score", "truth")
        for one, other in (("test", "validation"), ("validation", "test"))
    }


def scaled_wine(seed):
    x_train, x_test, *labels = real_split(seed)
    return [scale(x_train), scale(x_test), *labels]


def calming_down(name):
    """Each stretch of the series is calmer than the one before it."""
    return np.random.default_rng(0).normal(size=(1, 2000)) * 0.99 ** np.arange(2000)


def cases_at_random(rng, data, rate):
    x, is_case = real_cases(rng, data, rate)
    return x, rng.permutation(is_case)


def doubling_leaves_one(data, seed, per_class):
    return real_parts(data, seed, 1 if per_class > remedies.PER_CLASS else per_class)


def always_the_grid(rng, method, shape):
    return real_points(rng, "grid", shape)


class UnscaledDropout(nn.Dropout):
    def forward(self, x):
        return super().forward(x) * (1 - self.p if self.training else 1)


class BackwardDetector(LogisticRegression):
    def predict_proba(self, x):
        return super().predict_proba(x)[:, ::-1]


real_choice, real_cases, real_parts = (
    splitting.choose_model,
    rare_classes.rare_cases,
    remedies.split,
)
QUICK_SIGNALS = propagation, "INPUTS", 50
HE_AND_XAVIER = [swapped("he", "xavier"), QUICK_SIGNALS]
SMALL_AND_LARGE = [swapped("small", "large"), QUICK_SIGNALS]
LESS_DATA = [small(n=lambda given: 30 if given["n"] > 100 else given["n"])]
LESS_DATA_AT_EACH_SIZE = [small(n=lambda given: 10_000 // given["n"])]
NO_BATCH_NORM = [(normalisation, "NORMS", {"batch": nn.Identity})]
SWAPPED_NORMS = [(normalisation, "NORMS", {"batch": nn.LayerNorm, "layer": nn.BatchNorm1d})]
FEWER_STEPS = normalisation, "train_deep", changed(normalisation.train_deep, steps=50)
LESS_REAL_DATA = [
    (remedies, "split", doubling_leaves_one),
    (remedies, "STEPS", 20),
    (remedies, "HIDDEN", (256,)),
]
COMMON_CASES = rare_classes, "detect_rare", partial(rare_classes.detect_rare, rate=0.5)
BALANCED = [(metrics, "detect_faults", partial(metrics.detect_faults, fault_rate=0.5))]
OTHER_WAY = [(splitting, "choose_model", chosen_the_other_way)]
STATIONARY = [(splitting, "random_walk", noisy_just_before_the_future)]
NO_BATCH_LAYER = [(nn, "BatchNorm1d", partial(nn.LayerNorm, bias=False))]
# A model that stops long before it overfits, so that there is nothing for a remedy to cure.
BARELY_TRAINED = [
    (language, "STEPS", 4),
    (language, "STEPS_BETWEEN_VALIDATIONS", 4),
    (language, "read_text", lambda: START_OF_TEXT),
]

# By claim: what is patched to make its statement false, and any parameters of the test.
CONTROLS = {
    "choosing_on_the_test_set_is_optimistic": OTHER_WAY,
    "choosing_on_a_validation_set_is_not": OTHER_WAY,
    "shuffling_time_is_optimistic": [(series, "channels", calming_down)],
    "splitting_by_time_comes_nearer": STATIONARY,
    "small_weights_fade": SMALL_AND_LARGE,
    "large_weights_explode": SMALL_AND_LARGE,
    "he_keeps_the_gradients": HE_AND_XAVIER,
    "he_keeps_the_variance_of_the_sums": HE_AND_XAVIER,
    "variance_of_a_weighted_sum": [(propagation, "one_layer", weights_with_a_mean)],
    "relu_keeps_half_the_second_moment": [(propagation, "relu", lambda z: np.maximum(z, z / 2))],
    "tanh_needs_no_factor_two_for_small_signals": HE_AND_XAVIER,
    "tanh_shrinks_a_large_signal": [
        (propagation, "ACTIVATIONS", {"tanh": np.positive}),
        QUICK_SIGNALS,
    ],
    "glorots_rule_differs_in_layers_that_are_not_square": [
        (propagation, "SHAPES", {"alternating": [128] * 21}),
        QUICK_SIGNALS,
    ],
    "he_trains_a_deep_network_better": [
        (depth, "GAINS", {"he": 1.0, "xavier": 2.0}),
        (depth, "STEP_SIZES", {"SGD": (0.03,)}),
        (depth, "train_from", partial(depth.train_from, steps=60)),
    ],
    "the_other_three_lose_the_signal": HE_AND_XAVIER,
    "printed_activation_table": [swapped("he", "xavier"), {"scheme": "he", "row": {1: "0.83"}}],
    "he_preserves_the_signal": HE_AND_XAVIER,
    "xavier_halves_the_variance": HE_AND_XAVIER,
    "batch_norm_standardises_each_neuron": [(nn, "BatchNorm1d", lambda n, affine: nn.LayerNorm(n))],
    "batch_norm_learns_a_mean_and_a_spread": NO_BATCH_LAYER,
    "batch_norm_forgives_the_initialisation": NO_BATCH_NORM,
    "batch_norm_widens_the_range_of_step_sizes": NO_BATCH_NORM,
    "layer_norm_works_with_small_batches": [
        (normalisation, "NORMS", {"layer": nn.Identity}),
        FEWER_STEPS,
    ],
    "layer_norm_works_in_a_transformer": [
        (transformer, "NORMS", dict.fromkeys(transformer.NORMS, nn.Identity)),
        (transformer, "train_transformer", changed(transformer.train_transformer, steps=10)),
    ],
    "layer_norm_treats_each_example_alone": SWAPPED_NORMS,
    "unequal_scales_hurt": [(normalisation, "split_wine", scaled_wine)],
    "more_data_beats_dropout": LESS_DATA,
    "more_data_helps": LESS_DATA,
    "learning_curve": LESS_DATA_AT_EACH_SIZE,
    "all_the_data_is_better_still": LESS_DATA_AT_EACH_SIZE,
    "more_data_beats_weight_decay": LESS_DATA,
    "more_data_beats_other_remedies": [*LESS_DATA, {"hidden": (128,)}],
    "more_data_beats_dropout_across_data_sets": LESS_REAL_DATA,
    "more_data_beats_every_tuned_remedy": LESS_REAL_DATA,
    "dropout_is_within_two_points": [
        small(dropout=lambda given: 1.98 * given["dropout"]),
        {"n": 100},
    ],
    "weight_decay_hurts": [small(n=lambda given: 100 if given["weight_decay"] else 30)],
    "regularisation_matters_little": [
        small(weight_decay=lambda given: 100 * given["weight_decay"]),
        (
            digits,
            "train_with_early_stopping",
            changed(digits.train_with_early_stopping, hidden=(128,)),
        ),
    ],
    "printed_accuracy": [small(n=30), {"figure": 0.891}],
    "the_inferred_decay_gives_the_printed_accuracy": [small(n=30)],
    "dropout_keeps_expected_values": [(nn, "Dropout", UnscaledDropout)],
    "dropout_makes_neurons_independent": [
        (
            regularisation,
            "remove_neurons",
            changed(regularisation.remove_neurons, dropout=lambda given: 0.5 - given["dropout"]),
        )
    ],
    "augmentation_helps": [
        small(),
        (augmentation, "AUGMENTATIONS", {"another image": lambda x: torch.roll(x, 1, 0)}),
    ],
    "early_stopping_helps": [
        (regularisation, "noisy_labels", changed(regularisation.noisy_labels, redrawn=0.0)),
        (regularisation, "mlp", lambda widths: networks.mlp([64, 10])),  # too small to overfit
    ],
    "dropout_helps_a_language_model": BARELY_TRAINED,
    "weight_decay_helps_a_language_model": BARELY_TRAINED,
    "accuracy_misleads": [COMMON_CASES],
    "an_accurate_detector_can_be_useless": [COMMON_CASES],
    "accuracy_ranks_rightly_on_easy_real_data": [(rare_classes, "rare_cases", cases_at_random)],
    "never_a_fault_scores_99_percent": BALANCED,
    "the_threshold_trades_precision_against_recall": [
        (metrics, "LogisticRegression", BackwardDetector)
    ],
    "the_price_of_a_miss_sets_the_threshold": [
        (metrics, "price_misses", partial(metrics.price_misses, old_price=100, new_price=10))
    ],
    "the_price_of_a_false_alarm_sets_the_threshold": [
        (metrics, "price_false_alarms", partial(metrics.price_false_alarms, new_price=0.1))
    ],
    "random_search_beats_grid_search": [(search, "unit_points", always_the_grid)],
    "the_step_size_matters_most": [(search, "tune", partial(search.tune, step_decades=0.001))],
    "random_search_tries_more_of_what_matters": [(search, "unit_points", always_the_grid)],
}


@pytest.fixture(autouse=True)
def importable_claims(monkeypatch, pytestconfig):
    for mark in ("digits", "slow"):
        pytestconfig.addinivalue_line("markers", mark)
    monkeypatch.syspath_prepend(ROOT)


def load(file):
    """Anew each time, so that it imports what a test has patched."""
    return runpy.run_path(str(ROOT / "claims" / f"test_{file}.py"), run_name=f"claims.test_{file}")


def audited_claims():
    """Those that the published audit lists. A claim that has been added since needs no control."""
    appendix = (ROOT / "docs/lesson-claims.md").read_text(encoding="utf-8").replace("\\_", "_")
    listed = set(re.findall(r"\(test_(\w+)", appendix))
    return {name: claim for name, claim in lessons_claims().items() if name in listed}


def lessons_claims():
    """By name: the test function, and its marks' arguments by their names."""
    found = {}
    for module in map(load, FILES):
        for name, test in module.items():
            if name.startswith("test_"):
                marks = getattr(test, "pytestmark", [])
                found[name.removeprefix("test_")] = test, {mark.name: mark.args for mark in marks}
    return found


class Refuted(Exception):
    pass


class StopsWhenRefuted:
    """A claim that, as under pytest, does not go on after a refuted check."""

    def __init__(self, claim):
        self._claim = claim

    def __getattr__(self, verb):
        def call(*args, **keywords):
            found = getattr(self._claim, verb)(*args, **keywords)
            if verb == "curve":
                return
            checks = found.values() if isinstance(found, dict) else filter(None, [found])
            if any(check.verdict == "refuted" for check in checks):
                raise Refuted

        return call


def run(name, patches, monkeypatch):
    parameters = {}
    for patch in patches:
        parameters.update(patch) if isinstance(patch, dict) else monkeypatch.setattr(*patch)
    test = lessons_claims()[name][0]
    if name == "printed_accuracy":
        parameters["ours"] = load("overfitting")["accuracy"](100)
    with Session(verify=False, **QUICK) as session:  # no new process would have the patches
        test(StopsWhenRefuted(session.claim(name)), **parameters)
    return session.record.claims[0].verdict


@pytest.mark.parametrize("name", CONTROLS)
def test_a_false_statement_is_refuted(folder, monkeypatch, name):
    with pytest.raises(Refuted):
        run(name, CONTROLS[name], monkeypatch)


def test_the_small_network_alone_refutes_nothing(folder, monkeypatch):
    assert run("more_data_beats_dropout", [small()], monkeypatch) == "supported"


def test_every_audited_claim_that_counts_has_a_control_and_cites_at_most_four_words():
    claims = audited_claims()
    counted = {
        name: marks
        for name, (_, marks) in claims.items()
        if "claim_beyond" not in marks and not name.startswith(("what_", "how_"))
    }
    assert set() < counted.keys() <= CONTROLS.keys()
    for name, marks in counted.items():
        cases = marks.get("parametrize", (None, ()))[1]
        of_cases = [
            m.args for case in cases for m in getattr(case, "marks", ()) if m.name == "cites"
        ]
        phrases = [phrase for args in (marks.get("cites", ()), *of_cases) for phrase in args]
        assert 0 < max((len(phrase.split()) for phrase in phrases), default=0) <= 4, name


def test_there_are_five_headline_claims_in_the_lessons_order():
    order = [load(file)["pytestmark"].args for file in FILES]
    assert order == sorted(set(order))
    headlines = [marks for _, marks in audited_claims().values() if "headline" in marks]
    expected = {"headline", "cites", "claim_setting"}
    assert [marks.keys() - {"digits"} for marks in headlines] == [expected] * 5


def test_without_the_lesson_extra_one_line_says_what_to_install(project, mode):
    project.write("import sys\nsys.modules['torch'] = None", "no_torch.py", prelude="")
    run = project.run("-p", "no_torch", "-c", "tox.ini", *mode, ROOT / "claims", agree=False)
    (line,) = run.output.strip().splitlines()
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert 'pip install ".[lesson]"' in line
