"""Metrics"""

import pytest

from pytest_claims import trial
from trainlab.metrics import PARTS, confuse_digits, detect_faults, price_misses
from trainlab.pictures import confusion, precision_against_recall

ONE_PART = 1 / PARTS
ONE_FAULT = 1 / 100

scores = trial(detect_faults)
never, detector = scores["never"], scores["detector"]


@pytest.mark.headline
def test_accuracy_misleads(claim):
    """With 1% faults, accuracy ranks "never a fault" above a trained, useful detector."""
    # A ranking needs no margin. "Useful" is finding most faults while passing most sound parts.
    claim.greater(never["accuracy"], detector["accuracy"], resolution=ONE_PART, label="ranking")
    claim.greater(detector["recall"], 0.5, resolution=ONE_FAULT, label="finds most faults")
    claim.less(detector["false_alarm_rate"], 0.5, resolution=ONE_PART, label="passes most others")


def test_never_a_fault_scores_99_percent(claim):
    """With 1% faults, "never a fault" scores 99% and finds none."""
    # This is arithmetic, the same on every seed, so it is counted and not averaged.
    claim.usually((never["accuracy"] == 0.99) & (never["recall"] == 0), share=0.9)


def test_the_threshold_trades_precision_against_recall(claim):
    """Raising the threshold gains precision and loses recall."""
    sweep = scores["by_threshold"]
    claim.figure(precision_against_recall, sweep, caption="Means over the seeds used.")
    # The statement gives directions and no sizes.
    claim.greater(sweep[0.8]["precision"], sweep[0.5]["precision"], label="precision")
    claim.less(sweep[0.8]["recall"], sweep[0.5]["recall"], resolution=ONE_FAULT, label="recall")


def test_the_price_of_a_miss_sets_the_threshold(claim):
    """When a miss costs ten times more, the best threshold is lower, and moving to it pays."""
    best = trial(price_misses)
    # Directions again; costs compare as ratios.
    claim.less(best["threshold_dear"], best["threshold_cheap"], resolution=0.01, label="lower")
    claim.less(best["cost_moved"].log(), best["cost_unmoved"].log(), label="pays")


def test_the_confusion_matrix_shows_what_accuracy_hides(claim):
    """The confusion matrix finds a digit misread over twice as often as accuracy suggests."""
    result = trial(confuse_digits)
    caption = "Per cent of each true digit, over the seeds used. Mistakes are shaded."
    claim.figure(confusion, result["matrix"], caption=caption)
    # Twice the overall error rate is a gap that a user of the model would notice.
    claim.usually(result["worst_class_error"] > 2 * result["error"], share=0.5, max_seeds=2000)
