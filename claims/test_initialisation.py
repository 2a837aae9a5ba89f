"""Initialisation"""

from math import log

import pytest

from pytest_claims import trial
from trainlab.depth import STEP_SIZES, train_from
from trainlab.pictures import signal_by_depth
from trainlab.propagation import (
    DEPTH,
    SHAPES,
    gradient,
    one_layer,
    printed_table,
    second_moment_kept,
    shaped_signal,
    signal,
)

from .settings import RANDOM_INPUTS, RANDOM_SUMS, on
from .sweeps import attach_sweep

pytestmark = pytest.mark.claim_order(2)

# A signal is "kept" if all 19 steps from the first layer to the last change it by less than a
# factor of 2. That allows 3.7% a layer in the standard deviation, and twice that in the variance.
KEPT = log(2) / (DEPTH - 1)

# "Fades" and "explodes" mean a millionfold, nearly all of float32's seven digits.
MILLION = log(1e6)

WIDE, NARROW = (64, 128, 256, 512), (8, 16)
AT_OTHER_WIDTHS = pytest.mark.claim_beyond("The lesson tries only layers of 256 neurons.")
TRAINED = on("800 real digits, split by the seed; hidden layers of 64, with the step size tuned.")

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


def in_shape(scheme, shape):
    return trial(shaped_signal, scheme=scheme, shape=shape)["std"]


def tanh_per_layer(scheme, spread):
    sums = trial(signal, scheme=scheme, activation="tanh", input_std=spread)["sum_variance"]
    return per_layer(sums, "variance")


def trained(scheme, depth=DEPTH, optimiser="SGD"):
    accuracy = trial(train_from, scheme=scheme, depth=depth, optimiser=optimiser)
    return accuracy.named(scheme.capitalize(), unit="%")


def at_the_far_end(scheme):
    return (
        trial(signal, scheme=scheme)["std"][-1].log().named("activations after 20 layers"),
        trial(gradient, scheme=scheme).log().named("gradient after 20 layers"),
    )


@RANDOM_INPUTS
@pytest.mark.cites("fade out layer")
def test_small_weights_fade(claim):
    """Weights that are too small make activations and gradients fade."""
    activations, gradients = at_the_far_end("small")
    claim.less(activations, -MILLION, label="activations")
    claim.less(gradients, -MILLION, label="gradients")


@RANDOM_INPUTS
@pytest.mark.cites("too large they explode")
def test_large_weights_explode(claim):
    """Weights that are too large make activations and gradients explode."""
    activations, gradients = at_the_far_end("large")
    claim.greater(activations, MILLION, label="activations")
    claim.greater(gradients, MILLION, label="gradients")


@RANDOM_INPUTS
@pytest.mark.claim_beyond("The lesson's theorem is about the weighted sums, not the gradients.")
def test_he_keeps_the_gradients(claim):
    """With He initialisation, gradients neither fade nor explode on their way back."""
    _, gradients = at_the_far_end("he")
    claim.equal(gradients, 0, within=log(2))  # the same factor of 2 as for the signal


@RANDOM_INPUTS
@pytest.mark.cites(
    "The right initialisation keeps", "weighted sums stays constant", "which stays the same"
)
def test_he_keeps_the_variance_of_the_sums(claim):
    """With ReLU and weight variance 2/n, each layer keeps the variance of the weighted sums."""
    claim.equal(per_layer(he["sum_variance"], "variance"), 0, within=2 * KEPT)


@RANDOM_SUMS
@pytest.mark.claim_identity
@pytest.mark.cites("For a neuron with")
def test_variance_of_a_weighted_sum(claim):
    """The variance of a weighted sum is n times Var(w) times the inputs' second moment."""
    measured, predicted = (trial(one_layer)[s].log().named(s) for s in ("measured", "predicted"))
    # A step of the proof may be off by as much as the theorem, a layer's share.
    claim.equal(measured, predicted, within=2 * KEPT)


@RANDOM_SUMS
@pytest.mark.claim_identity
@pytest.mark.cites("ReLU lets half")
def test_relu_keeps_half_the_second_moment(claim):
    """ReLU keeps half the second moment of a symmetric input."""
    for shape in ("normal", "uniform", "laplace"):
        kept = trial(second_moment_kept)[shape].log().named("second moment")
        claim.equal(kept, log(1 / 2), within=2 * KEPT, label=shape)


@RANDOM_INPUTS
@pytest.mark.cites("factor 1/2 is absent")
def test_tanh_needs_no_factor_two_for_small_signals(claim):
    """With tanh and inputs of spread 0.01, 1/n keeps the variance, and 2/n amplifies it."""
    # The lesson's argument is that tanh lets the whole signal through, which it does near 0.
    claim.equal(tanh_per_layer("xavier", 0.01), 0, within=2 * KEPT, label="1/n")
    claim.greater(tanh_per_layer("he", 0.01), 0, by=2 * KEPT, label="2/n")


@RANDOM_INPUTS
@pytest.mark.claim_beyond(
    "The lesson says that tanh needs no factor of 2, and not for which sizes."
)
def test_tanh_shrinks_a_large_signal(claim):
    """With tanh and the lesson's standard-normal inputs, 1/n loses variance, and 2/n loses less."""
    one, two = tanh_per_layer("xavier", 1.0), tanh_per_layer("he", 1.0)
    claim.less(one, 0, by=2 * KEPT, label="1/n fades")
    claim.greater(two.named("2/n"), one.named("1/n"), by=2 * KEPT, label="2/n keeps more")


@RANDOM_INPUTS
@pytest.mark.cites("only He initialisation")
def test_the_other_three_lose_the_signal(claim):
    """None of the table's other three initialisations keeps the signal through 20 ReLU layers."""
    for scheme, leaves in {
        "small": claim.less,
        "xavier": claim.less,
        "large": claim.greater,
    }.items():
        leaves(per_layer(trial(signal, scheme=scheme)["std"]), 0, by=KEPT, label=scheme)


def printed_row(scheme, cells):
    """The row cites its own figures, so that it goes red if one of them is edited."""
    return pytest.param(scheme, cells, id=scheme, marks=pytest.mark.cites(" ".join(cells.values())))


@RANDOM_INPUTS
@pytest.mark.parametrize(
    ("scheme", "row"),
    [
        printed_row("small", {1: "0.094"}),
        printed_row("large", {1: "9.35"}),
        printed_row("xavier", {1: "0.58", 5: "0.15", 10: "0.028", 20: "0.00067"}),
        printed_row("he", {1: "0.83", 5: "0.86", 10: "0.80", 20: "0.76"}),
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


@RANDOM_INPUTS
@pytest.mark.headline
@pytest.mark.cites("preserves the signal", "20 layers of 256")
def test_he_preserves_the_signal(claim):
    """He initialisation preserves the activations' standard deviation through 20 ReLU layers."""
    claim.equal(per_layer(he["std"]), 0, within=KEPT, label="256 wide")
    for shape in SHAPES:
        claim.equal(per_layer(in_shape("he", shape)), 0, within=KEPT, label=shape)


@RANDOM_INPUTS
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


@RANDOM_INPUTS
@pytest.mark.headline
@pytest.mark.cites("halves it (in variance)")
def test_xavier_halves_the_variance(claim):
    """Under Xavier each ReLU layer halves the variance, so two halve the standard deviation."""
    spreads = {"256 wide": xavier["std"]} | {shape: in_shape("xavier", shape) for shape in SHAPES}
    for label, std in spreads.items():
        claim.equal(per_layer(std**2, "variance"), log(1 / 2), within=2 * KEPT, label=label)


@RANDOM_INPUTS
@pytest.mark.claim_beyond("The lesson gives Glorot's rule as 1/n, and tries only square layers.")
@pytest.mark.cites("Xavier or Glorot")
def test_glorots_rule_differs_in_layers_that_are_not_square(claim):
    """In layers of 128 and 512 by turns, 2/(inputs + outputs) keeps under half of the variance."""
    change = per_layer(in_shape("glorot", "alternating") ** 2, "variance")
    claim.less(change, log(1 / 2), by=2 * KEPT)


@TRAINED
@pytest.mark.claim_beyond("The lesson follows the signal, and trains no network from either start.")
@pytest.mark.slow
def test_he_trains_a_deep_network_better(claim):
    """With SGD, 20 ReLU layers usually reach a higher accuracy from He than from Xavier."""
    # Some runs never start to learn, so this counts seeds. It is a ranking, with no margin.
    claim.usually(trained("he") > trained("xavier"), share=0.5)


@TRAINED
@pytest.mark.slow
def test_how_far_he_leads_after_training(claim):
    """He's lead in accuracy over Xavier, by depth and optimiser."""
    for depth in (5, DEPTH):
        for optimiser in STEP_SIZES:
            sides = (trained(scheme, depth, optimiser) for scheme in ("he", "xavier"))
            claim.measure(*sides, seeds=20, label=f"{depth} layers, {optimiser}")


@RANDOM_INPUTS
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


@RANDOM_INPUTS
@pytest.mark.slow
def test_what_a_layer_keeps(claim):
    """What an average layer does to the signal, under each initialisation."""
    claim.measure(per_layer(he["std"]), seeds=30, label="He")
    claim.measure(per_layer(xavier["std"] ** 2, "variance"), seeds=30, label="Xavier")
    claim.measure(per_layer(xavier["std"]), seeds=30, label="Xavier's spread")
    for spread in (0.01, 0.1, 1.0):
        for rule, scheme in ("1/n", "xavier"), ("2/n", "he"):
            label = f"tanh, {rule}, spread {spread:g}"
            claim.measure(tanh_per_layer(scheme, spread), seeds=30, label=label)


@RANDOM_INPUTS
@pytest.mark.slow
def test_what_a_layer_keeps_in_other_shapes(claim):
    """What an average layer that is not square does to the variance, under Xavier and Glorot."""
    rules = {"1 / inputs": "xavier", "2 / (inputs + outputs)": "glorot"}
    variance = {n: {shape: in_shape(s, shape) ** 2 for shape in SHAPES} for n, s in rules.items()}
    kept = {
        name: {shape: factor_per_layer(variance[name][shape], "variance") for shape in SHAPES}
        for name in rules
    }
    lines = kept | {"a half": 0.5}
    claim.curve(lines, seeds=30, x="layers of 128 to 512 neurons", label="variance by shape")
    for name, scheme in rules.items():
        for shape, values in variance[name].items():
            claim.measure(per_layer(values, "variance"), seeds=30, label=f"{scheme}, {shape}")


@RANDOM_INPUTS
@pytest.mark.claim_beyond("A common misreading: the lesson rightly says the variance.")
@pytest.mark.expect_refuted(
    "It is the variance that halves. The standard deviation is its square root, and so halves at "
    "every second layer."
)
def test_xavier_halves_the_standard_deviation(claim):
    """Under Xavier the standard deviation halves at every ReLU layer."""
    claim.equal(per_layer(xavier["std"]), log(1 / 2), within=KEPT)
