"""Metrics"""

import pytest

from pytest_claims import trial
from trainlab.metrics import PARTS, confuse_digits, detect_faults, price_false_alarms, price_misses
from trainlab.pictures import confusion, precision_against_recall
from trainlab.rare_classes import PROBLEMS, detect_rare

from .settings import LINEAR, RARE_CASES, SYNTHETIC_PARTS, on

pytestmark = pytest.mark.claim_order(5)

ONE_PART = 1 / PARTS
ONE_FAULT = 1 / 100

CLASSIFIERS = {
    "never": '"never a fault"',
    "plain": "plain detector",
    "weighted": "weighted detector",
}
HARD_TO_SEE = on(
    "Real diabetes patients, 5% of them cases, and synthetic parts, 1% of them faulty; "
    "logistic regression."
)

scores = trial(detect_faults)
unweighted = trial(detect_faults, weighted=False)


def on_real(data, classifier, metric):
    found = trial(detect_rare, data=data)[classifier][metric]
    return found.named(f"{metric} of {CLASSIFIERS[classifier]}", unit="%")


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


@HARD_TO_SEE
@pytest.mark.headline
@pytest.mark.cites("is misleading when classes")
def test_accuracy_misleads(claim):
    """Where faults are rare, accuracy can rank "never a fault" above a detector that costs less."""
    # Rankings need no margin. The cost counts both classes alike, and is 50% for "never a fault".
    never, detector = (on_real("diabetes", name, "accuracy") for name in ("never", "weighted"))
    claim.greater(never, detector, label="diabetes")
    claim.less(on_real("diabetes", "weighted", "cost"), 0.5, label="diabetes, cost")
    claim.greater(*accuracies(scores), resolution=ONE_PART, label="parts")
    cost = scores["detector"]["cost"].named("the detector's cost", unit="%")
    claim.less(cost, 0.5, label="parts, cost")


@HARD_TO_SEE
@pytest.mark.cites("is misleading when classes")
def test_an_accurate_detector_can_be_useless(claim):
    """Without class weights, a detector scores over 90% and finds under a tenth of the faults."""
    # Nine answers in ten right sounds good, and nine faults in ten missed is of no use.
    runs = {
        "diabetes": trial(detect_rare, data="diabetes")["plain"],
        "parts": unweighted["detector"],
    }
    for name, run in runs.items():
        accuracy, recall = (
            run[metric].named(metric, unit="%") for metric in ("accuracy", "recall")
        )
        claim.usually(recall < 0.1, share=0.5, label=f"{name}, recall")
        claim.greater(accuracy, 0.9, label=f"{name}, accuracy")


@RARE_CASES
@pytest.mark.claim_beyond("The lesson does not say that accuracy ranks wrongly on every problem.")
def test_accuracy_ranks_rightly_on_easy_real_data(claim):
    """For rare eights and rare tumours, accuracy ranks a plain detector first, as the cost does."""
    for data in ("digits", "breast cancer"):
        sides = (on_real(data, name, "accuracy") for name in ("plain", "never"))
        claim.greater(*sides, label=data)
        claim.less(on_real(data, "plain", "cost"), 0.5, label=f"{data}, cost")


@RARE_CASES
@pytest.mark.slow
def test_what_each_classifier_scores_on_real_data(claim):
    """What three classifiers score where 5% are cases. The cost counts both classes alike."""
    best = dict.fromkeys(("accuracy", "precision", "recall", "f1"), "highest") | {"cost": "lowest"}
    lines = {
        metric: {data: on_real(data, "weighted", metric) for data in PROBLEMS}
        for metric in ("accuracy", "recall")
    }
    claim.curve(
        lines | {'accuracy of "never a fault"': 0.95},
        seeds=100,
        x="data set",
        y="the weighted detector's score",
        label="scores by data set",
    )
    for data in PROBLEMS:
        cells = {
            name: {metric: on_real(data, classifier, metric) for metric in best}
            for classifier, name in CLASSIFIERS.items()
        }
        claim.table(cells, seeds=100, best=best, label=f"rare in {data}")


@SYNTHETIC_PARTS
@pytest.mark.slow
def test_what_the_detector_scores(claim):
    """What a detector scores where 1% of parts are faulty, with class weights and without."""
    for name, run in ("weighted", scores), ("plain", unweighted):
        for metric in ("accuracy", "recall", "precision", "cost"):
            value = run["detector"][metric].named(metric, unit="%")
            claim.measure(value, seeds=100, label=f"{name} {metric}")


@SYNTHETIC_PARTS
@pytest.mark.claim_beyond("The lesson's own example, 99% for no use at all, holds at every size.")
def test_accuracy_ranks_rightly_when_faults_are_plain(claim):
    """Accuracy ranks the detector first once a fault shifts readings by 1.5, or 1 unweighted."""
    lines = {
        name: {
            size: accuracies(trial(detect_faults, fault_size=size, weighted=weighted))
            for size in (0.5, 1, 1.5, 2)
        }
        for name, weighted in (("with class weights", True), ("without", False))
    }
    detectors = {
        name: {size: detector for size, (_, detector) in sides_by_size.items()}
        for name, sides_by_size in lines.items()
    }
    # Every check reads at least 8 seeds, so the curve adds no trial.
    claim.curve(
        detectors | {'"never a fault"': 0.99},
        seeds=8,
        x="a fault's shift (standard deviations)",
        y="the detector's accuracy",
        label="accuracy by size of fault",
    )
    for size, sides in lines["with class weights"].items():
        ranks = claim.greater if size < 1.5 else claim.less
        ranks(*sides, resolution=ONE_PART, max_seeds=500, label=f"size {size}")
    for size, sides in lines["without"].items():
        label = f"size {size}, no class weights"
        if size < 1:  # that detector hardly ever raises an alarm, so the two nearly tie
            claim.measure(*sides, seeds=30, label=label)
        else:
            claim.less(*sides, resolution=ONE_PART, label=label)


@SYNTHETIC_PARTS
@pytest.mark.claim_identity
@pytest.mark.cites("1 % of cases", "has 99 % accuracy", "and is useless")
def test_never_a_fault_scores_99_percent(claim):
    """With 1% faults, "never a fault" scores 99% and finds none."""
    # This is arithmetic, the same on every seed, so one seed shows it.
    for metric, printed in ("accuracy", 0.99), ("recall", 0):
        value = scores["never"][metric].named(metric, unit="%")
        claim.reproduces(value, printed, seeds=[0], within=ONE_PART / 2, label=metric)


@SYNTHETIC_PARTS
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


@SYNTHETIC_PARTS
@pytest.mark.cites("emergency braking system")
def test_the_price_of_a_miss_sets_the_threshold(claim):
    """When a miss costs ten times more, the best threshold is lower, and moving to it pays."""
    best = trial(price_misses)
    # Directions again; costs compare as ratios.
    claim.less(*thresholds(best, "a miss"), resolution=0.01, label="lower")
    claim.less(*costs(best), label="pays")


@SYNTHETIC_PARTS
@pytest.mark.cites("spam filter the opposite")
def test_the_price_of_a_false_alarm_sets_the_threshold(claim):
    """When a false alarm costs ten times more, as in a spam filter, the best threshold rises."""
    best = trial(price_false_alarms)
    claim.greater(*thresholds(best, "a false alarm"), resolution=0.01, label="higher")
    claim.less(*costs(best), label="pays")


@LINEAR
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
