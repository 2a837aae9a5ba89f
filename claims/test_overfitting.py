"""Overfitting"""

import pytest

from pytest_claims import trial
from trainlab.digits import train, train_with_early_stopping
from trainlab.regularisation import dropout_scaling, noisy_labels, remove_neurons, train_mnist1d

from .margins import DIGITS, MEASURABLE
from .settings import LESSONS_NETWORK, ONE_LAYER, TWO_LAYERS, on
from .sweeps import attach_sweep

pytestmark = pytest.mark.claim_order(4)

MNIST1D = {"resolution": 1 / 1000}

# The lesson's network is the large one. It names none for augmentation, so we try both.
SMALL, LARGE = (128,), (1024, 1024)

# The lesson's strength is lost from our copy. This one gives the accuracy that it prints.
DECAY = 0.01

SYNTHETIC_SIGNALS = on("MNIST-1D, which is synthetic; two hidden layers of 256.")
ON_MNIST1D = pytest.mark.claim_beyond(
    "The lesson speaks of very large networks on far harder problems. This is a small stand-in."
)


def accuracy(n, **settings):
    remedies = [
        f"with copies ({settings[name]})" if name == "augment" else f"with {name.replace('_', ' ')}"
        for name in ("dropout", "weight_decay", "augment")
        if name in settings
    ]
    name = " ".join([str(n), *(remedies or ["examples"])])
    return trial(train, n=n, **settings)["accuracy"].named(name, unit="%")


def augmented(kind, hidden=SMALL):
    """The 100 originals, and at each step a changed copy of each."""
    return accuracy(100, hidden=hidden, augment=kind, add_copies=True)


def stopped_early(hidden=LARGE):
    run = trial(train_with_early_stopping, n=100, hidden=hidden)
    return run["accuracy"].named("100 with early stopping", unit="%")


def on_mnist1d(name, **settings):
    return trial(train_mnist1d, **settings)["accuracy"].named(name, unit="%")


@LESSONS_NETWORK
@pytest.mark.digits
@pytest.mark.headline
@pytest.mark.cites("most effective remedy")
def test_more_data_beats_dropout(claim):
    """Doubling 100 training examples gains more accuracy than adding dropout."""
    claim.greater(accuracy(200), accuracy(100, dropout=0.5), **DIGITS)


@LESSONS_NETWORK
@pytest.mark.claim_beyond("The lesson tests on one fixed set of 450 images.")
@pytest.mark.digits
@pytest.mark.slow
def test_more_data_beats_dropout_on_any_test_set(claim):
    """Doubling 100 examples also beats dropout when each seed draws its own test images."""
    doubled = accuracy(200, draw_split=True)
    claim.greater(doubled, accuracy(100, dropout=0.5, draw_split=True), **DIGITS)


@TWO_LAYERS
@pytest.mark.claim_beyond("The lesson tries dropout only at 50 and 100 examples.")
@pytest.mark.digits
@pytest.mark.slow
def test_the_lead_of_more_data_shrinks(claim):
    """Doubling has a measurable lead over dropout from 25 to 100 examples, but not from 673."""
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
        levels={"measurable": 100 * MEASURABLE},
        caption="Two hidden layers of 256. Each seed draws its own test images.",
    )
    for n in (25, 50, 100):
        claim.greater(*sides[n], by=MEASURABLE, label=f"from {n}", **DIGITS)
    claim.measure(*sides[200], seeds=30, label="from 200")  # too near the margin to decide
    claim.less(*sides[673], by=-MEASURABLE, label="from 673", **DIGITS)


@LESSONS_NETWORK
@pytest.mark.digits
@pytest.mark.cites("data matters a lot")
def test_more_data_helps(claim):
    """Doubling 100 training examples gains over 2 points, with no remedy on either side."""
    claim.greater(accuracy(200), accuracy(100), by=MEASURABLE, **DIGITS)


@LESSONS_NETWORK
@pytest.mark.digits
@pytest.mark.slow
@pytest.mark.cites("subsets of increasing size")
def test_learning_curve(claim):
    """Accuracy rises with each size from 50 to 400 examples, and dropout is no substitute."""
    plain = {n: accuracy(n) for n in (50, 100, 200, 400)}
    dropout = {n: accuracy(n, dropout=0.5) for n in (50, 100)}
    # Every check reads at least 8 seeds, so the curve adds no trial.
    claim.curve(
        {"plain": plain, "dropout 0.5": dropout},
        seeds=8,
        x="training examples",
        y="test accuracy",
        log_x=True,
        label="learning curve",
    )
    for n in (50, 100, 200):
        claim.greater(plain[2 * n], plain[n], label=f"{2 * n} over {n}", **DIGITS)
    for n in dropout:
        claim.greater(plain[2 * n], dropout[n], label=f"{2 * n} over {n} with dropout", **DIGITS)


@LESSONS_NETWORK
@pytest.mark.digits
@pytest.mark.slow
@pytest.mark.cites("subsets of increasing size")
def test_all_the_data_is_better_still(claim):
    """Accuracy rises again from 400 examples to all 1,347."""
    claim.greater(accuracy(1347), accuracy(400), **DIGITS)


@LESSONS_NETWORK
@pytest.mark.digits
@pytest.mark.cites("most effective remedy")
def test_more_data_beats_weight_decay(claim):
    """Doubling 100 training examples gains more accuracy than adding weight decay."""
    claim.greater(accuracy(200), accuracy(100, weight_decay=DECAY), **DIGITS)


@pytest.mark.parametrize(
    "hidden",
    [
        pytest.param(SMALL, id="128 hidden", marks=ONE_LAYER),
        pytest.param(
            LARGE,
            id="lesson's network",
            marks=[pytest.mark.digits, pytest.mark.slow, LESSONS_NETWORK],
        ),
    ],
)
@pytest.mark.cites("most effective remedy")
def test_more_data_beats_other_remedies(claim, hidden):
    """Doubling 100 training examples gains more than augmentation or early stopping."""
    others = {"augmentation": augmented("all", hidden), "early stopping": stopped_early(hidden)}
    claim.greater(accuracy(200, hidden=hidden), others, **DIGITS)


@LESSONS_NETWORK
@pytest.mark.digits
@pytest.mark.parametrize("n", [100, 50], ids="{} examples".format)
@pytest.mark.cites("no measurable difference")
def test_dropout_is_within_two_points(claim, n):
    """At {n} examples, dropout 0.5 changes accuracy by less than 2 points."""
    claim.equal(accuracy(n, dropout=0.5), accuracy(n), within=MEASURABLE, **DIGITS)


@LESSONS_NETWORK
@pytest.mark.claim_beyond("The lesson's five seeds can't measure so small a gain, and it says so.")
@pytest.mark.digits
@pytest.mark.slow
def test_dropout_helps_a_little(claim):
    """At 100 examples, dropout 0.5 raises accuracy."""
    claim.greater(accuracy(100, dropout=0.5), accuracy(100), **DIGITS)


@LESSONS_NETWORK
@pytest.mark.digits
@pytest.mark.cites("made it slightly worse")
def test_weight_decay_hurts(claim):
    """At 100 examples, a weight decay of 0.01, which we infer is the lesson's, lowers accuracy."""
    claim.less(accuracy(100, weight_decay=DECAY), accuracy(100), **DIGITS)


@LESSONS_NETWORK
@pytest.mark.digits
@pytest.mark.slow
@pytest.mark.cites("regularisation matters little", "made it slightly")
def test_regularisation_matters_little(claim):
    """No regulariser moves accuracy half as much as going from 50 to 400 examples does."""
    # The lesson sets "little" against the "lot" that the amount of data matters, and calls its own
    # 3 points little. So the yardstick is the effect of the data, and little is under half of it.
    half = ((accuracy(400) - accuracy(50)) / 2).named("half the effect of data", unit="% points")
    remedies = {
        "dropout": accuracy(100, dropout=0.5),
        "weight decay": accuracy(100, weight_decay=DECAY),
        "augmentation": augmented("all", LARGE),
        "early stopping": stopped_early(),
    }
    moves = {name: abs(remedy - accuracy(100)).named(name) for name, remedy in remedies.items()}
    claim.greater(half, moves, **DIGITS)


@LESSONS_NETWORK
@pytest.mark.digits
@pytest.mark.slow
def test_what_each_remedy_gains(claim):
    """What each remedy changes at 100 examples, on the lesson's network."""
    plain, dropout = accuracy(100), accuracy(100, dropout=0.5)
    claim.measure(accuracy(200), dropout, seeds=30, label="data over dropout")
    claim.measure(accuracy(200), plain, seeds=30, label="twice the data")
    claim.measure(dropout, plain, seeds=30, label="dropout")
    for decay in (0.0001, 0.001, DECAY):  # the lesson's strength is lost, so here is the range
        claim.measure(accuracy(100, weight_decay=decay), plain, seeds=30, label=f"decay {decay}")
    claim.measure(augmented("all", LARGE), plain, seeds=30, label="augmentation")
    claim.measure(accuracy(200), augmented("all", LARGE), seeds=30, label="data over augmentation")
    claim.measure(stopped_early(), plain, seeds=30, label="stopping early")
    claim.measure(accuracy(50), seeds=30, label="50 examples")


def printed(name, ours, figure, *context):
    """The case cites its own figure, so that it goes red if that is edited."""
    cites = pytest.mark.cites(f"{figure} %", *context)
    return pytest.param(ours, float(figure) / 100, id=name, marks=cites)


# Half a point leaves room for another CPU's rounding.
AS_PRINTED = {"seeds": range(5), "within": 0.005}


@LESSONS_NETWORK
@pytest.mark.digits
@pytest.mark.cites("for 300 steps", "1024 → 1024", "450 test digits", "over 5 seeds")
@pytest.mark.parametrize(
    ("ours", "figure"),
    [
        printed("50", accuracy(50), "77.9", "with 50 examples"),
        printed("50, dropout", accuracy(50, dropout=0.5), "77.8", "with 50 examples", "p = 0.5"),
        printed("100", accuracy(100), "89.1", "with 100 examples"),
        printed("100, dropout", accuracy(100, dropout=0.5), "89.5", "with 100 examples", "p = 0.5"),
    ],
)
def test_printed_accuracy(claim, ours, figure):
    """The lesson's five seeds give its printed accuracy."""
    claim.reproduces(ours, figure, **AS_PRINTED)


@LESSONS_NETWORK
@pytest.mark.claim_identity
@pytest.mark.digits
@pytest.mark.cites("86.0 %")
def test_the_inferred_decay_gives_the_printed_accuracy(claim):
    """A decay of 0.01 gives the printed 86.0%. That is circular: we inferred it from the figure."""
    claim.reproduces(accuracy(100, weight_decay=DECAY), 0.860, **AS_PRINTED)


@ONE_LAYER
@pytest.mark.claim_identity
@pytest.mark.cites("expected value of each")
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


@ONE_LAYER
@pytest.mark.cites("prevent neurons from")
def test_dropout_makes_neurons_independent(claim):
    """A network trained with dropout loses less accuracy when half its neurons are removed."""
    lost = {p: trial(remove_neurons, dropout=p)["accuracy_lost"] for p in (0.0, 0.5)}
    with_dropout = lost[0.5].named("lost with dropout", unit="% points")
    claim.less(with_dropout, lost[0.0].named("without"), **DIGITS)


@ONE_LAYER
@pytest.mark.slow
@pytest.mark.cites("new copies of")
def test_augmentation_helps(claim):
    """At 100 examples, adding shifted, turned, noisy or relit copies raises accuracy."""
    claim.greater(augmented("all"), accuracy(100, hidden=SMALL), **DIGITS)


# The lesson lists the four alike, and does not say that each helps on these digits.
@ONE_LAYER
@pytest.mark.slow
@pytest.mark.cites("shifts, rotations, noise, lighting")
def test_what_each_augmentation_gains(claim):
    """What each kind of copy changes, at 100 examples and 128 hidden neurons."""
    for kind in ("shift", "rotation", "noise", "lighting", "all"):
        claim.measure(
            augmented(kind), accuracy(100, hidden=SMALL), seeds=100, label=f"{kind} copies"
        )


@TWO_LAYERS
@pytest.mark.cites("it starts to rise")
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


@LESSONS_NETWORK
@pytest.mark.claim_beyond("The lesson lists early stopping, and does not try it on its digits.")
@pytest.mark.digits
@pytest.mark.slow
def test_early_stopping_hurts_on_clean_digits(claim):
    """On 100 clean digits, setting a fifth aside to stop early lowers accuracy."""
    claim.less(stopped_early(), accuracy(100), **DIGITS)


@SYNTHETIC_SIGNALS
@ON_MNIST1D
@pytest.mark.slow
@pytest.mark.cites("give measurable benefits")
def test_dropout_helps_on_a_harder_problem(claim):
    """On MNIST-1D, dropout 0.3 raises accuracy."""
    claim.greater(on_mnist1d("with dropout", dropout=0.3), on_mnist1d("without"), **MNIST1D)


@SYNTHETIC_SIGNALS
@ON_MNIST1D
@pytest.mark.slow
def test_an_untuned_decay_hurts_on_a_harder_problem(claim):
    """On MNIST-1D, a weight decay of 0.01 that nobody has tuned lowers accuracy."""
    claim.less(on_mnist1d("with decay", weight_decay=DECAY), on_mnist1d("without"), **MNIST1D)
