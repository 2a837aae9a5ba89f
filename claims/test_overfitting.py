"""Overfitting"""

import pytest

from pytest_claims import trial
from trainlab.data import DIGITS_TEST_SIZE
from trainlab.digits import train, train_with_early_stopping
from trainlab.pictures import learning_curve
from trainlab.regularisation import dropout_scaling, noisy_labels, remove_neurons, train_mnist1d

from .sweeps import attach_sweep

pytestmark = pytest.mark.claim_order(4)

# Accuracy moves in steps of one test image. The budget is several times what any claim here needs.
DIGITS = {"resolution": 1 / DIGITS_TEST_SIZE, "max_seeds": 2000}
MNIST1D = {"resolution": 1 / 1000}

# "Beats" means by more than a point, the unit in which the lesson compares its results. Where a
# statement gives only a direction ("rises", "helps", "worse"), the margin is 0.
POINT = 0.01

# The lesson names no network for augmentation, whose effects take over a hundred seeds.
SMALL = (128,)

# The lesson's strength is lost from our copy. This one gives the accuracy that it prints.
DECAY = 0.01

ON_MNIST1D = pytest.mark.claim_beyond(
    "The lesson speaks of very large networks on far harder problems. This is a small stand-in."
)


def accuracy(n, **settings):
    remedies = [
        f"with {settings[name] if name == 'augment' else name.replace('_', ' ')}"
        for name in ("dropout", "weight_decay", "augment")
        if name in settings
    ]
    name = " ".join([str(n), *(remedies or ["examples"])])
    return trial(train, n=n, **settings)["accuracy"].named(name, unit="%")


def with_and_without(augment):
    return accuracy(100, hidden=SMALL, augment=augment), accuracy(100, hidden=SMALL)


def on_mnist1d(name, **settings):
    return trial(train_mnist1d, **settings)["accuracy"].named(name, unit="%")


@pytest.mark.digits
@pytest.mark.headline
def test_more_data_beats_dropout(claim):
    """Doubling 100 training examples gains more accuracy than adding dropout."""
    claim.greater(accuracy(200), accuracy(100, dropout=0.5), by=POINT, **DIGITS)


@pytest.mark.claim_beyond("The lesson tests on one fixed set of 450 images.")
@pytest.mark.digits
@pytest.mark.slow
def test_more_data_beats_dropout_on_any_test_set(claim):
    """Doubling 100 examples also beats dropout when each seed draws its own test images."""
    doubled = accuracy(200, draw_split=True)
    claim.greater(doubled, accuracy(100, dropout=0.5, draw_split=True), by=POINT, **DIGITS)


@pytest.mark.claim_beyond("The lesson tries dropout only at 50 and 100 examples.")
@pytest.mark.digits
@pytest.mark.slow
def test_the_lead_of_more_data_shrinks(claim):
    """Doubling beats dropout by over a point from 25 to 200 examples, and by less from 673."""
    # A network a quarter as wide, or the largest size alone would take half an hour.
    settings = {"hidden": (256, 256), "draw_split": True}
    sides = {
        n: (accuracy(2 * n, **settings), accuracy(n, dropout=0.5, **settings))
        for n in (25, 50, 100, 200, 673)
    }
    attach_sweep(
        claim,
        {"twice the data over dropout": {n: 100 * (a - b) for n, (a, b) in sides.items()}},
        x="training examples before doubling",
        y="lead in accuracy (points)",
        levels={"a point": 100 * POINT},
        caption="Two hidden layers of 256. Each seed draws its own test images.",
    )
    for n in (25, 50, 100, 200):
        claim.greater(*sides[n], by=POINT, label=f"from {n}", **DIGITS)
    claim.less(*sides[673], by=-POINT, label="from 673", **DIGITS)


@pytest.mark.digits
def test_more_data_helps(claim):
    """Doubling 100 training examples gains over a point, with no remedy on either side."""
    claim.greater(accuracy(200), accuracy(100), by=POINT, **DIGITS)


@pytest.mark.digits
@pytest.mark.slow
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
    claim.greater(accuracy(200), accuracy(100, weight_decay=DECAY), by=POINT, **DIGITS)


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
    stopped = stopped.named("100 with early stopping", unit="%")
    claim.greater(doubled, augmented, by=POINT, label="augmentation", **DIGITS)
    claim.greater(doubled, stopped, by=POINT, label="early stopping", **DIGITS)


@pytest.mark.digits
@pytest.mark.parametrize("n", [100, 50], ids="{} examples".format)
def test_dropout_is_within_two_points(claim, n):
    """Dropout 0.5 changes accuracy by less than 2 points."""
    # The standard error of an accuracy on 450 images is 1.5 to 2 points: less is not "measurable".
    claim.equal(accuracy(n, dropout=0.5), accuracy(n), within=2 * POINT, **DIGITS)


@pytest.mark.claim_beyond("The lesson's five seeds can't measure so small a gain, and it says so.")
@pytest.mark.digits
@pytest.mark.slow
def test_dropout_helps_a_little(claim):
    """At 100 examples, dropout 0.5 raises accuracy."""
    claim.greater(accuracy(100, dropout=0.5), accuracy(100), **DIGITS)


@pytest.mark.digits
def test_weight_decay_hurts(claim):
    """At 100 examples, a weight decay of 0.01 lowers accuracy."""
    claim.less(accuracy(100, weight_decay=DECAY), accuracy(100), **DIGITS)


@pytest.mark.claim_beyond("The lesson tries one strength.")
def test_a_weaker_decay_does_no_harm(claim):
    """At 100 examples and 128 hidden neurons, a tenth of that decay costs under half a point."""
    # Half a point is what two CPUs may differ by, and two of the 450 test images.
    weaker = accuracy(100, hidden=SMALL, weight_decay=DECAY / 10)
    claim.greater(weaker, accuracy(100, hidden=SMALL), by=-POINT / 2, **DIGITS)


@pytest.mark.digits
@pytest.mark.parametrize(
    ("ours", "printed"),
    [
        pytest.param(accuracy(50), 0.779, id="50"),
        pytest.param(accuracy(50, dropout=0.5), 0.778, id="50, dropout"),
        pytest.param(accuracy(100), 0.891, id="100"),
        pytest.param(accuracy(100, dropout=0.5), 0.895, id="100, dropout"),
        pytest.param(accuracy(100, weight_decay=DECAY), 0.860, id="100, weight decay"),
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
        # standard error of up to 2.2%, so 10% is out of reach of noise even for the worst one.
        mean = ratio["mean_ratio"].log().named("output in training, against in use")
        worst = ratio["worst_error"].named("worst neuron's error", unit="%")
        claim.equal(mean, 0, within=0.01, label=f"mean, p = {p}")
        claim.usually(worst < 0.1, share=0.9, max_seeds=500, label=f"each, p = {p}")


def test_dropout_makes_neurons_independent(claim):
    """A network trained with dropout loses less accuracy when half its neurons are removed."""
    lost = {p: trial(remove_neurons, dropout=p)["accuracy_lost"] for p in (0.0, 0.5)}
    with_dropout = lost[0.5].named("lost with dropout", unit="% points")
    claim.less(with_dropout, lost[0.0].named("without"), **DIGITS)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["noise", "rotation"])
def test_augmentation_helps(claim, kind):
    """This augmentation raises accuracy at 100 examples."""
    claim.greater(*with_and_without(kind), **DIGITS)


@pytest.mark.claim_beyond("The lesson lists lighting as a remedy. These digits hardly vary in it.")
def test_lighting_makes_no_difference(claim):
    """Changes of lighting move accuracy by less than half a point."""
    # Half a point is what two CPUs may differ by, and two of the 450 test images.
    claim.equal(*with_and_without("lighting"), within=POINT / 2, **DIGITS)


@pytest.mark.expect_refuted(
    "The lesson lists shifts among the remedies. One helps only if it resembles the variation in "
    "the test data: these digits are centred and 8 pixels wide, so shifting them does harm."
)
def test_shifts_help(claim):
    """Augmenting with one-pixel shifts raises accuracy at 100 examples."""
    claim.greater(*with_and_without("shift"), **DIGITS)


def test_early_stopping_helps(claim):
    """With 30% of labels redrawn, validation error turns upward, and stopping there helps."""
    run = trial(noisy_labels)
    early, middle, late = (
        run[f"validation_error_at_{step}"].named(f"error at step {step}", unit="%")
        for step in (10, 40, 300)
    )
    claim.less(middle, early, resolution=1 / 200, label="first it falls")
    claim.greater(late, middle, resolution=1 / 200, label="then it rises")
    claim.usually(run["stopped_at"].named("last step") < 300, share=0.5, label="training stops")
    stopped = run["accuracy_stopped"].named("stopped early", unit="%")
    at_end = run["accuracy_at_end"].named("trained to the end")
    claim.greater(stopped, at_end, label="stopping helps", **DIGITS)


@ON_MNIST1D
@pytest.mark.slow
def test_dropout_helps_on_a_harder_problem(claim):
    """On MNIST-1D, dropout 0.3 raises accuracy."""
    claim.greater(on_mnist1d("with dropout", dropout=0.3), on_mnist1d("without"), **MNIST1D)


@ON_MNIST1D
@pytest.mark.slow
def test_an_untuned_decay_hurts_on_a_harder_problem(claim):
    """On MNIST-1D, a weight decay of 0.01 that nobody has tuned lowers accuracy."""
    claim.less(on_mnist1d("with decay", weight_decay=DECAY), on_mnist1d("without"), **MNIST1D)
