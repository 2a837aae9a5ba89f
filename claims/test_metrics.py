"""Metrics"""

import pytest

from pytest_claims import trial
from trainlab.metrics import PARTS, confuse_digits, detect_faults, price_false_alarms, price_misses
from trainlab.pictures import confusion, precision_against_recall

from .sweeps import attach_sweep

pytestmark = pytest.mark.claim_order(5)

ONE_PART = 1 / PARTS
ONE_FAULT = 1 / 100

scores = trial(detect_faults)


def accuracies(run):
    return (
        run["never"]["accuracy"].named('"never a fault"', unit="%"),
        run["detector"]["accuracy"].named("the detector", unit="%"),
    )


def thresholds(best, dear):
    return (
        best["threshold_dear"].named(f"best threshold when {dear} is dear"),
        best["threshold_cheap"].named("when it is cheap"),
    )


def costs(best):
    return (
        best["cost_moved"].log().named("cost at the new threshold"),
        best["cost_unmoved"].log().named("at the old"),
    )


@pytest.mark.headline
@pytest.mark.cites("is misleading when classes")
def test_accuracy_misleads(claim):
    """With 1% faults, accuracy ranks "never a fault" above a detector that finds most of them."""
    found = scores["detector"]["recall"].named("faults that it finds", unit="%")
    alarms = scores["detector"]["false_alarm_rate"].named("sound parts that it rejects", unit="%")
    # A ranking needs no margin. The last check rules out a detector that rejects everything.
    claim.greater(*accuracies(scores), resolution=ONE_PART, label="ranking")
    claim.greater(found, 0.5, resolution=ONE_FAULT, label="finds most faults")
    claim.less(alarms, 0.5, resolution=ONE_PART, label="passes most others")


@pytest.mark.slow
def test_what_the_detector_scores(claim):
    """What the detector of the headline claim scores on unbalanced classes."""
    for metric in ("accuracy", "recall", "precision"):
        name = f"detector's {metric}"
        claim.measure(scores["detector"][metric].named(name, unit="%"), seeds=100, label=name)


@pytest.mark.claim_beyond("The lesson's own example, 99% for no use at all, holds at every size.")
def test_accuracy_ranks_rightly_when_faults_are_plain(claim):
    """Accuracy ranks the detector first once a fault shifts readings by 1.5, or 1 unweighted."""
    weighted, unweighted = (
        {size: accuracies(trial(detect_faults, fault_size=size, weighted=w)) for size in sizes}
        for w, sizes in ((True, (0.5, 1, 1.5, 2)), (False, (1, 1.5, 2)))
    )
    lines = {"with class weights": weighted, "without": unweighted}
    attach_sweep(
        claim,
        {name: {size: 100 * own[size][1] for size in own} for name, own in lines.items()},
        x="a fault's shift of each reading (standard deviations)",
        y="the detector's accuracy (%)",
        levels={'"never a fault"': 99},
        caption="Below the line, accuracy prefers the useless classifier.",
    )
    for size, sides in weighted.items():
        ranks = claim.greater if size < 1.5 else claim.less
        ranks(*sides, resolution=ONE_PART, max_seeds=500, label=f"size {size}")
    for size, sides in unweighted.items():
        claim.less(*sides, resolution=ONE_PART, label=f"size {size}, no class weights")


@pytest.mark.claim_identity
@pytest.mark.cites("1 % of cases", "has 99 % accuracy")
def test_never_a_fault_scores_99_percent(claim):
    """With 1% faults, "never a fault" scores 99% and finds none."""
    # This is arithmetic, the same on every seed, so one seed shows it.
    for metric, printed in ("accuracy", 0.99), ("recall", 0):
        value = scores["never"][metric].named(metric, unit="%")
        claim.reproduces(value, printed, seeds=[0], within=ONE_PART / 2, label=metric)


@pytest.mark.cites("trades one for")
def test_the_threshold_trades_precision_against_recall(claim):
    """Raising the threshold gains precision and loses recall."""
    sweep = scores["by_threshold"]
    claim.figure(precision_against_recall, sweep, caption="Means over the seeds used.")
    precision, recall = (
        [sweep[t][metric].named(f"{metric} at {t}", unit="%") for t in (0.8, 0.5)]
        for metric in ("precision", "recall")
    )
    # The statement gives directions and no sizes.
    claim.greater(*precision, label="precision")
    claim.less(*recall, resolution=ONE_FAULT, label="recall")


@pytest.mark.cites("emergency braking system")
def test_the_price_of_a_miss_sets_the_threshold(claim):
    """When a miss costs ten times more, the best threshold is lower, and moving to it pays."""
    best = trial(price_misses)
    # Directions again; costs compare as ratios.
    claim.less(*thresholds(best, "a miss"), resolution=0.01, label="lower")
    claim.less(*costs(best), label="pays")


@pytest.mark.cites("spam filter the opposite")
def test_the_price_of_a_false_alarm_sets_the_threshold(claim):
    """When a false alarm costs ten times more, as in a spam filter, the best threshold rises."""
    best = trial(price_false_alarms)
    claim.greater(*thresholds(best, "a false alarm"), resolution=0.01, label="higher")
    claim.less(*costs(best), label="pays")


@pytest.mark.claim_beyond("The lesson says that it shows errors by class, and not how they differ.")
@pytest.mark.cites("class by class")
def test_the_confusion_matrix_shows_what_accuracy_hides(claim):
    """The confusion matrix finds a digit misread over twice as often as accuracy suggests."""
    result = trial(confuse_digits)
    caption = "Per cent of each true digit, over the seeds used. Mistakes are shaded."
    claim.figure(confusion, result["matrix"], caption=caption)
    # Twice the overall error rate is a gap that a user of the model would notice.
    worst = result["worst_class_error"].named("the worst digit's error", unit="%")
    twice = (2 * result["error"]).named("twice the overall error")
    claim.usually(worst > twice, share=0.5, max_seeds=2000)
