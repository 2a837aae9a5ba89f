"""Overfitting"""

import pytest

from pytest_claims import trial
from trainlab.data import DIGITS_TEST_SIZE
from trainlab.digits import train, train_with_early_stopping
from trainlab.pictures import learning_curve
from trainlab.regularisation import dropout_scaling, noisy_labels, remove_neurons, train_mnist1d

# Accuracy moves in steps of one test image. The budget is several times what any claim here needs.
DIGITS = {"resolution": 1 / DIGITS_TEST_SIZE, "max_seeds": 2000}
MNIST1D = {"resolution": 1 / 1000}

# "Beats" means by more than a point, the unit in which the lesson compares its results. Where a
# statement gives only a direction ("rises", "helps", "worse"), the margin is 0.
POINT = 0.01

# The lesson names no network for augmentation, whose effects take over a hundred seeds.
SMALL = (128,)


def accuracy(n, **settings):
    return trial(train, n=n, **settings)["accuracy"]


def gain_from(augment):
    return accuracy(100, hidden=SMALL, augment=augment) - accuracy(100, hidden=SMALL)


@pytest.mark.digits
@pytest.mark.headline
def test_more_data_beats_dropout(claim):
    """Doubling 100 training examples gains more accuracy than adding dropout."""
    claim.greater(accuracy(200), accuracy(100, dropout=0.5), by=POINT, **DIGITS)


@pytest.mark.digits
def test_learning_curve(claim):
    """Accuracy rises with each size from 50 to 400 examples, and dropout is no substitute."""
    plain = {n: accuracy(n) for n in (50, 100, 200, 400)}
    dropout = {n: accuracy(n, dropout=0.5) for n in (50, 100)}
    caption = "Mean and standard deviation over the seeds used."
    claim.figure(learning_curve, *plain.values(), *dropout.values(), caption=caption)
    for n in (50, 100, 200):
        claim.greater(plain[2 * n], plain[n], label=f"{2 * n} over {n}", **DIGITS)
    for n in dropout:
        claim.greater(plain[2 * n], dropout[n], label=f"{2 * n} over {n} with dropout", **DIGITS)


@pytest.mark.digits
@pytest.mark.slow
def test_all_the_data_is_better_still(claim):
    """Accuracy rises again from 400 examples to all 1,347."""
    claim.greater(accuracy(1347), accuracy(400), **DIGITS)


@pytest.mark.digits
def test_more_data_beats_weight_decay(claim):
    """Doubling 100 training examples gains more accuracy than adding weight decay."""
    claim.greater(accuracy(200), accuracy(100, weight_decay=0.01), by=POINT, **DIGITS)


@pytest.mark.parametrize(
    "hidden",
    [
        pytest.param(SMALL, id="128 hidden"),
        pytest.param(
            (1024, 1024), id="lesson's network", marks=[pytest.mark.digits, pytest.mark.slow]
        ),
    ],
)
def test_more_data_beats_other_remedies(claim, hidden):
    """Doubling 100 training examples gains more than augmentation or early stopping."""
    doubled = accuracy(200, hidden=hidden)
    augmented = accuracy(100, hidden=hidden, augment="noise")
    stopped = trial(train_with_early_stopping, n=100, hidden=hidden)["accuracy"]
    claim.greater(doubled, augmented, by=POINT, label="augmentation", **DIGITS)
    claim.greater(doubled, stopped, by=POINT, label="early stopping", **DIGITS)


@pytest.mark.digits
@pytest.mark.parametrize("n", [100, 50], ids="{} examples".format)
def test_dropout_is_within_two_points(claim, n):
    """Dropout 0.5 changes accuracy by less than 2 points."""
    # The standard error of an accuracy on 450 images is 1.5 to 2 points: less is not "measurable".
    claim.equal(accuracy(n, dropout=0.5), accuracy(n), within=2 * POINT, **DIGITS)


@pytest.mark.digits
@pytest.mark.slow
def test_dropout_helps_a_little(claim):
    """At 100 examples, dropout 0.5 raises accuracy."""
    claim.greater(accuracy(100, dropout=0.5), accuracy(100), **DIGITS)


@pytest.mark.digits
@pytest.mark.slow
@pytest.mark.expect_refuted(
    "Dropout gains a third to half a point there. That is less than one test set or five seeds "
    "can show, so the lesson should say small, and not nil."
)
def test_dropout_gains_nothing(claim):
    """At 100 examples, dropout 0.5 gains nothing."""
    claim.less(accuracy(100, dropout=0.5), accuracy(100), **DIGITS)


@pytest.mark.digits
def test_weight_decay_hurts(claim):
    """At 100 examples, weight decay lowers accuracy."""
    claim.less(accuracy(100, weight_decay=0.01), accuracy(100), **DIGITS)


@pytest.mark.digits
@pytest.mark.parametrize(
    ("ours", "printed"),
    [
        pytest.param(accuracy(50), 0.779, id="50"),
        pytest.param(accuracy(50, dropout=0.5), 0.778, id="50, dropout"),
        pytest.param(accuracy(100), 0.891, id="100"),
        pytest.param(accuracy(100, dropout=0.5), 0.895, id="100, dropout"),
        pytest.param(accuracy(100, weight_decay=0.01), 0.860, id="100, weight decay"),
    ],
)
def test_printed_accuracy(claim, ours, printed):
    """The lesson's five seeds give its printed accuracy."""
    # Half a point leaves room for another CPU's rounding.
    claim.reproduces(ours, printed, seeds=range(5), within=POINT / 2)


def test_dropout_keeps_expected_values(claim):
    """Scaling the kept neurons by 1/(1-p) leaves each output's expected value as it is in use."""
    for p in (0.2, 0.5):
        ratio = trial(dropout_scaling, p=p)
        # Without the scaling the ratio would be 1 - p. Over 2,000 masks, one output's mean has a
        # standard error of up to 2.2%, so 10% is out of reach of noise even for the worst of 64.
        claim.equal(ratio["mean_ratio"].log(), 0, within=0.01, label=f"mean, p = {p}")
        claim.usually(ratio["worst_error"] < 0.1, share=0.9, max_seeds=500, label=f"each, p = {p}")


def test_dropout_makes_neurons_independent(claim):
    """A network trained with dropout loses less accuracy when half its neurons are removed."""
    lost = {p: trial(remove_neurons, dropout=p)["accuracy_lost"] for p in (0.0, 0.5)}
    claim.less(lost[0.5], lost[0.0], **DIGITS)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["noise", "rotation"])
def test_augmentation_helps(claim, kind):
    """This augmentation raises accuracy at 100 examples."""
    claim.greater(gain_from(kind), 0, **DIGITS)


def test_lighting_makes_no_difference(claim):
    """Changes of lighting move accuracy by less than half a point."""
    # Half a point is what two CPUs may differ by, and two of the 450 test images.
    claim.equal(gain_from("lighting"), 0, within=POINT / 2, **DIGITS)


@pytest.mark.expect_refuted(
    "An augmentation helps only if it resembles the variation in the test data. These digits are "
    "centred and 8 pixels wide, so one-pixel shifts cost about 5 points."
)
def test_shifts_help(claim):
    """Augmenting with one-pixel shifts raises accuracy at 100 examples."""
    claim.greater(gain_from("shift"), 0, **DIGITS)


def test_early_stopping_helps(claim):
    """With 30% of labels redrawn, validation error turns upward, and stopping there helps."""
    run = trial(noisy_labels)
    early, middle, late = (run[f"validation_error_at_{step}"] for step in (10, 40, 300))
    claim.less(middle, early, resolution=1 / 200, label="first it falls")
    claim.greater(late, middle, resolution=1 / 200, label="then it rises")
    claim.greater(run["accuracy_stopped"], run["accuracy_at_end"], label="stopping helps", **DIGITS)


@pytest.mark.slow
def test_dropout_helps_on_a_harder_problem(claim):
    """On MNIST-1D, dropout 0.3 raises accuracy."""
    with_dropout, plain = trial(train_mnist1d, dropout=0.3), trial(train_mnist1d)
    claim.greater(with_dropout["accuracy"], plain["accuracy"], **MNIST1D)


@pytest.mark.slow
@pytest.mark.expect_refuted(
    "A harder problem is not enough: on MNIST-1D the lesson's decay of 0.01 costs 2 to 3 points. "
    "The strength has to be tuned, and may be best at none."
)
def test_weight_decay_helps_on_a_harder_problem(claim):
    """On MNIST-1D, the lesson's weight decay raises accuracy."""
    with_decay, plain = trial(train_mnist1d, weight_decay=0.01), trial(train_mnist1d)
    claim.greater(with_decay["accuracy"], plain["accuracy"], **MNIST1D)
