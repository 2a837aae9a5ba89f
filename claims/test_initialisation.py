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

from .sweeps import attach_sweep

pytestmark = pytest.mark.claim_order(2)

# A signal is "kept" if all 19 steps from the first layer to the last change it by less than a
# factor of 2. That allows 3.7% a layer in the standard deviation, and twice that in the variance.
KEPT = log(2) / (DEPTH - 1)

# "Fades" and "explodes" mean a millionfold, nearly all of float32's seven digits.
MILLION = log(1e6)

WIDE, NARROW = (64, 128, 256, 512), (8, 16)
AT_OTHER_WIDTHS = pytest.mark.claim_beyond("The lesson tries only layers of 256 neurons.")

he = trial(signal, scheme="he")
xavier = trial(signal, scheme="xavier")
table = trial(printed_table)


def per_layer(sizes, what="spread"):
    """The logarithm of the factor by which an average layer changes a size."""
    change = (sizes[-1] / sizes[0]).log() / (DEPTH - 1)
    return change.named(f"change of {what} per layer", unit="log")


def factor_per_layer(sizes, what="spread"):
    """That factor itself. In a narrow network every neuron can die, which leaves no logarithm."""
    return ((sizes[-1] / sizes[0]) ** (1 / (DEPTH - 1))).named(f"{what} kept per layer", unit="%")


def at_the_far_end(scheme):
    return (
        trial(signal, scheme=scheme)["std"][-1].log().named("activations after 20 layers"),
        trial(gradient, scheme=scheme).log().named("gradient after 20 layers"),
    )


def test_small_weights_fade(claim):
    """Weights that are too small make activations and gradients fade."""
    activations, gradients = at_the_far_end("small")
    claim.less(activations, -MILLION, label="activations")
    claim.less(gradients, -MILLION, label="gradients")


def test_large_weights_explode(claim):
    """Weights that are too large make activations and gradients explode."""
    activations, gradients = at_the_far_end("large")
    claim.greater(activations, MILLION, label="activations")
    claim.greater(gradients, MILLION, label="gradients")


def test_he_keeps_the_gradients(claim):
    """With He initialisation, gradients neither fade nor explode on their way back."""
    _, gradients = at_the_far_end("he")
    claim.equal(gradients, 0, within=log(2))  # the same factor of 2 as for the signal


def test_he_keeps_the_variance_of_the_sums(claim):
    """With ReLU and weight variance 2/n, each layer keeps the variance of the weighted sums."""
    claim.equal(per_layer(he["sum_variance"], "variance"), 0, within=2 * KEPT)


def test_variance_of_a_weighted_sum(claim):
    """The variance of a weighted sum is n times Var(w) times the inputs' second moment."""
    measured, predicted = (trial(one_layer)[s].log().named(s) for s in ("measured", "predicted"))
    # A step of the proof may be off by as much as the theorem, a layer's share.
    claim.equal(measured, predicted, within=2 * KEPT)


def test_relu_keeps_half_the_second_moment(claim):
    """ReLU keeps half the second moment of a symmetric input."""
    for shape in ("normal", "uniform", "laplace"):
        kept = trial(second_moment_kept)[shape].log().named("second moment")
        claim.equal(kept, log(1 / 2), within=2 * KEPT, label=shape)


def test_tanh_needs_no_factor_two_for_small_signals(claim):
    """With tanh, weight variance 1/n keeps a small signal, and 2/n amplifies it."""
    small = {"activation": "tanh", "input_std": 0.01}
    kept, amplified = (trial(signal, scheme=scheme, **small)["std"] for scheme in ("xavier", "he"))
    claim.equal(per_layer(kept), 0, within=KEPT, label="1/n")
    claim.greater(per_layer(amplified), 0, by=KEPT, label="2/n")


@pytest.mark.expect_refuted(
    "The lesson gives 1/n as the variance that keeps the signal under tanh. That holds only for "
    "signals so small that tanh is nearly linear. Larger ones shrink at every layer."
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
        std = table[scheme][layer - 1].named("standard deviation")
        claim.reproduces(std, float(printed), seeds=[0], within=last_digit, label=f"layer {layer}")


@pytest.mark.headline
def test_he_preserves_the_signal(claim):
    """He initialisation preserves the activations' standard deviation through 20 ReLU layers."""
    claim.equal(per_layer(he["std"]), 0, within=KEPT)


@AT_OTHER_WIDTHS
@pytest.mark.slow
def test_he_needs_wide_layers(claim):
    """He keeps the signal in layers of 64 to 512; with 8 or 16, most draws lose over half."""
    std = {width: trial(signal, scheme="he", width=width)["std"] for width in NARROW + WIDE}
    least = 0.5 ** (1 / (DEPTH - 1))
    attach_sweep(
        claim,
        {"He": {width: 100 * factor_per_layer(std[width]) for width in std}},
        x="neurons in a layer",
        y="spread kept per layer (%)",
        levels={"the theorem": 100, "half is lost in 20 layers": 100 * least},
        caption="The theorem speaks of the mean over all draws. A typical narrow draw fades.",
    )
    for width in NARROW:
        fades = factor_per_layer(std[width]) < least
        claim.usually(fades, share=0.5, max_seeds=2000, label=f"width {width}")
    for width in WIDE:
        claim.equal(per_layer(std[width]), 0, within=KEPT, max_seeds=500, label=f"width {width}")


@pytest.mark.headline
def test_xavier_halves_the_variance(claim):
    """Under Xavier each ReLU layer halves the variance, so two halve the standard deviation."""
    claim.equal(per_layer(xavier["std"] ** 2, "variance"), log(1 / 2), within=2 * KEPT)


@AT_OTHER_WIDTHS
@pytest.mark.slow
def test_xavier_loses_more_in_narrow_layers(claim):
    """Xavier halves the variance in layers of 64 to 512; in layers of 8 or 16 it loses more."""
    variance = {w: trial(signal, scheme="xavier", width=w)["std"] ** 2 for w in NARROW + WIDE}
    least = 0.5 * 0.25 ** (1 / (DEPTH - 1))  # a half, less the margin of the headline claim
    attach_sweep(
        claim,
        {"Xavier": {width: 100 * factor_per_layer(variance[width]) for width in variance}},
        x="neurons in a layer",
        y="variance kept per layer (%)",
        levels={"a half": 50, "the margin": 100 * least},
        caption="Xavier's weights are He's times a constant, so the same widths fall short.",
    )
    for width in NARROW:
        fades = factor_per_layer(variance[width], "variance") < least
        claim.usually(fades, share=0.5, max_seeds=2000, label=f"width {width}")
    for width in WIDE:
        change = per_layer(variance[width], "variance")
        claim.equal(change, log(1 / 2), within=2 * KEPT, max_seeds=500, label=f"width {width}")


@pytest.mark.claim_beyond("A common misreading: the lesson rightly says the variance.")
@pytest.mark.expect_refuted(
    "It is the variance that halves. The standard deviation is its square root, and so halves at "
    "every second layer."
)
def test_xavier_halves_the_standard_deviation(claim):
    """Under Xavier the standard deviation halves at every ReLU layer."""
    claim.equal(per_layer(xavier["std"]), log(1 / 2), within=KEPT)
