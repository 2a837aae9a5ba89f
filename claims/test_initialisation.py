"""Initialisation"""

from math import log

import pytest

from pytest_claims import trial
from trainlab.pictures import signal_by_depth
from trainlab.propagation import (
    DEPTH,
    gradient,
    one_layer,
    printed_table,
    second_moment_kept,
    signal,
)

# A signal is "kept" if all 19 steps from the first layer to the last change it by less than a
# factor of 2. That allows 3.7% a layer in the standard deviation, and twice that in the variance.
KEPT = log(2) / (DEPTH - 1)

# "Fades" and "explodes" mean a millionfold, nearly all of float32's seven digits.
MILLION = log(1e6)

he = trial(signal, scheme="he")
xavier = trial(signal, scheme="xavier")
table = trial(printed_table)


def per_layer(sizes):
    """The logarithm of the factor by which an average layer changes a size."""
    return (sizes[-1] / sizes[0]).log() / (DEPTH - 1)


def test_small_weights_fade(claim):
    """Weights that are too small make activations and gradients fade."""
    claim.less(trial(signal, scheme="small")["std"][-1].log(), -MILLION, label="activations")
    claim.less(trial(gradient, scheme="small").log(), -MILLION, label="gradients")


def test_large_weights_explode(claim):
    """Weights that are too large make activations and gradients explode."""
    claim.greater(trial(signal, scheme="large")["std"][-1].log(), MILLION, label="activations")
    claim.greater(trial(gradient, scheme="large").log(), MILLION, label="gradients")


def test_he_keeps_the_variance_of_the_sums(claim):
    """With ReLU and weight variance 2/n, each layer keeps the variance of the weighted sums."""
    claim.equal(per_layer(he["sum_variance"]), 0, within=2 * KEPT)


def test_variance_of_a_weighted_sum(claim):
    """The variance of a weighted sum is n times Var(w) times the inputs' second moment."""
    variance = trial(one_layer)
    # A step of the proof may be off by as much as the theorem, a layer's share.
    claim.equal(variance["measured"].log(), variance["predicted"].log(), within=2 * KEPT)


def test_relu_keeps_half_the_second_moment(claim):
    """ReLU keeps half the second moment of a symmetric input."""
    kept = trial(second_moment_kept)
    for shape in ("normal", "uniform", "laplace"):
        claim.equal(kept[shape].log(), log(1 / 2), within=2 * KEPT, label=shape)


@pytest.mark.headline
def test_he_preserves_the_signal(claim):
    """He initialisation preserves the activations' standard deviation through 20 ReLU layers."""
    claim.equal(per_layer(he["std"]), 0, within=KEPT)


@pytest.mark.headline
def test_xavier_halves_the_variance(claim):
    """Under Xavier each ReLU layer halves the variance, so two halve the standard deviation."""
    claim.equal(per_layer(xavier["std"] ** 2), log(1 / 2), within=2 * KEPT)


@pytest.mark.headline
@pytest.mark.expect_refuted(
    "It is the variance that halves. The standard deviation falls by a factor of 0.71 a layer, "
    "and so halves at every second layer."
)
def test_xavier_halves_the_standard_deviation(claim):
    """Under Xavier the standard deviation halves at every ReLU layer."""
    claim.equal(per_layer(xavier["std"]), log(1 / 2), within=KEPT)


def test_tanh_needs_no_factor_two_for_small_signals(claim):
    """With tanh, weight variance 1/n keeps a small signal, and 2/n amplifies it."""
    small = {"activation": "tanh", "input_std": 0.01}
    kept, amplified = (trial(signal, scheme=scheme, **small)["std"] for scheme in ("xavier", "he"))
    claim.equal(per_layer(kept), 0, within=KEPT, label="1/n")
    claim.greater(per_layer(amplified), 0, by=KEPT, label="2/n")


@pytest.mark.expect_refuted(
    "That holds only where tanh is nearly linear. With standard-normal inputs, layer 20 has "
    "about a quarter of layer 1's standard deviation."
)
def test_tanh_keeps_a_unit_signal(claim):
    """With tanh, weight variance 1/n keeps the variance of standard-normal inputs."""
    claim.equal(per_layer(trial(signal, scheme="xavier", activation="tanh")["std"]), 0, within=KEPT)


@pytest.mark.parametrize(
    ("scheme", "row"),
    [
        pytest.param("small", {1: "0.094"}, id="small"),
        pytest.param("large", {1: "9.35"}, id="large"),
        pytest.param("xavier", {1: "0.58", 5: "0.15", 10: "0.028", 20: "0.00067"}, id="xavier"),
        pytest.param("he", {1: "0.83", 5: "0.86", 10: "0.80", 20: "0.76"}, id="he"),
    ],
)
def test_printed_activation_table(claim, scheme, row):
    """The lesson's one draw gives this row of its table of standard deviations."""
    if scheme == "he":
        claim.figure(signal_by_depth, table, caption="The lesson's draw, for all four schemes.")
    for layer, printed in row.items():
        last_digit = 10.0 ** -len(printed.partition(".")[2])
        std = table[scheme][layer - 1]
        claim.reproduces(std, float(printed), seeds=[0], within=last_digit, label=f"layer {layer}")
