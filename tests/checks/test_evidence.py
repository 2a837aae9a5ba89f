"""What is not evidence, and what a reader is told about a sample."""

import math
import random
import tracemalloc

import numpy as np
import pytest

from experiments import normal, returns
from pytest_claims import ClaimError, Session, trial


def test_a_small_effect_above_rounding_counts(claim):
    def shifted(*, seed, by, kind):
        return kind(normal(seed=seed, mean=1, sd=0.01) + by * (1 + normal(seed=seed + 99, sd=0.1)))

    for by, kind in ((1e-13, float), (1e-5, np.float32)):
        a, b = trial(shifted, by=by, kind=kind), trial(shifted, by=0, kind=kind)
        assert claim.greater(a, b).verdict == claim.usually(a > b, 0.5).verdict == "supported"
    hits = trial(lambda seed: (900 + seed % 97) / 1024)  # as short as a float16, and exact
    assert claim.usually(hits + 1 / 1024 > hits, share=0.5).verdict == "supported"


RUNS = [0.912, 0.934, 0.921, 0.918, 0.945, 0.927, 0.931, 0.909, 0.939, 0.924]


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("block", [0, 1])
@pytest.mark.parametrize(
    ("experiment", "words"),
    [
        (lambda seed: RUNS[seed % 3], "seed % 3"),
        (lambda seed: RUNS[seed % 10], "seed % 10"),
        (lambda seed: normal(seed=seed % 5, mean=0.92, sd=0.01), "seed % 5"),
        (lambda seed: [0.91, 0.92, 0.93][seed % 3], "seed % 3"),
        (lambda seed: [280, 295, 310][seed % 3], "seed % 3"),
    ],
)
def test_a_few_runs_served_again_are_refused(block, experiment, words):
    with Session(seed=block) as session:
        for ask in (lambda c, q: c.greater(q, 0.91), lambda c, q: c.usually(q > 0.9, 0.75)):
            with pytest.raises(ClaimError, match=f"same few runs.*{words}"):
                ask(session.claim("It gains."), trial(experiment))


def test_results_that_are_written_in_the_code_get_a_note(claim):
    check = claim.usually(trial(lambda seed: np.random.choice(RUNS[:4])) > 0.9, share=0.75)
    assert check.verdict == "supported"
    assert "written in its code" in check.notes[0]


def f1_on_six_examples(*, seed):
    hits, false_alarms = np.random.default_rng(seed).binomial([3, 3], [0.9, 0.1])
    return 2 * hits / (hits + 3 + false_alarms)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("block", range(3))
def test_ties_in_a_discrete_metric_are_sound(block):
    metrics = [
        f1_on_six_examples,
        lambda seed: 1 - 0.05 * (np.random.default_rng(seed).random() < 0.1),
        lambda seed: np.random.default_rng(seed).binomial(10, 0.9) / 10,
        lambda seed: np.random.default_rng(seed).choice([0.5, 0.75, 1.0]),
        lambda seed: 1 + np.random.default_rng(seed).choice([0.001, 0.003, 0.01]),
    ]
    with Session(seed=block) as session:
        for metric in metrics:
            session.claim("It scores.").usually(trial(metric) > 0.3, share=0.75)
    assert session.record.passed


def before(*, seed, dropout=0.0):
    return normal(seed=seed, mean=0.9, sd=0.01)


def after(*, seed):
    return float(before(seed=seed))


def test_two_functions_that_agree_pass_a_no_worse_gate(claim):
    new, old = trial(after), trial(before)
    for check in (
        claim.greater(new, old, by=-0.01),
        claim.equal(new, old, within=0.01),
        claim.greater(new - old, -0.01),
    ):
        assert (check.verdict, len(check.seeds), check.identical) == ("supported", 128, True)
    assert "agree on all 128 seeds" in str(check)
    assert "Up to 5.3% of seeds could still differ" in str(check)


def test_so_do_two_functions_given_as_arguments(claim):
    new, old = (trial(lambda seed, f: f(seed=seed), f=f) for f in (after, before))
    assert claim.equal(new, old, within=0.01).verdict == "supported"


@pytest.mark.parametrize(
    ("a", "b", "by", "cause"),
    [
        (trial(before, dropout=0.5), trial(before), -0.01, "Check that it uses dropout"),
        (trial(after), trial(before), 0, "no difference to show"),
        (trial(lambda seed: 0.9), trial(returns, value=0.9), -0.01, "uses its seed"),
    ],
)
def test_other_identical_sides_end_after_64_seeds(claim, a, b, by, cause):
    check = claim.greater(a, b, by=by, max_seeds=2000)
    assert (check.verdict, len(check.seeds)) == ("inconclusive", 64)
    assert cause in check.notes[0]


def test_a_constant_part_of_a_result_that_varies_is_not_blamed_on_the_seed(session, claim):
    scores = trial(lambda seed: {"never": 0.95, "by step": [0.5, 0.9], "ours": normal(seed=seed)})
    claim.table({name: {"accuracy": scores[name]} for name in ("never", "ours")}, seeds=8)
    claim.curve({"never": scores["by step"]}, seeds=8)
    check = claim.greater(scores["never"], 0.9)
    assert check.verdict == "inconclusive"
    assert check.notes == [
        "What this check reads is the same on every seed. Only the rest of a result varies."
    ]
    ignored = claim.measure(trial(lambda seed: {"never": 0.95})["never"], seeds=8)
    assert "uses its seed" in ignored.notes[0]
    session.close()
    assert [check.notes for check in session.record.claims[0].checks[:3]] == [[], [], []]


def test_a_margin_finer_than_the_resolution_is_refused_unless_it_is_to_be_refuted(session):
    sides = trial(normal, mean=3), 0
    with pytest.raises(ClaimError, match=r"can never support.*resolution=0\.1"):
        session.claim("Same.").equal(*sides, within=0.001, resolution=0.1)
    finding = session.claim("Same.", expect_refuted="It is 3.")
    assert finding.equal(*sides, within=0.001, resolution=0.1).verdict == "refuted"


def test_a_margin_far_beyond_the_values_is_noted(claim):
    a, b = trial(before), trial(normal, mean=0.8, sd=0.02)
    for check in (claim.equal(a, b, within=1000), claim.greater(b, a, by=-5)):
        assert check.verdict == "supported"
        assert "far beyond the values" in check.notes[0]
    assert claim.equal(a, b, within=0.2).notes == claim.less(a, 1000).notes == []


def test_the_noted_margin_of_a_reproduction_is_its_own(claim):
    check = claim.reproduces(trial(normal, mean=0.8, sd=0.02), 0.8, seeds=range(3), within=50)
    assert "The margin, 50, is far beyond the values" in check.notes[0]


def test_only_a_plainly_skewed_measurement_gets_a_note(claim):
    skewed = trial(normal, sd=1.5).map(math.exp)
    assert "skewed" in claim.measure(skewed, seeds=64).notes[0]
    assert claim.measure(skewed.log(), seeds=64).notes == []


def test_a_long_check_looks_less_often_and_still_stops(claim):
    check = claim.greater(
        trial(lambda seed: (-1) ** seed + normal(seed=seed, mean=0.11, sd=0.01)), 0, max_seeds=5000
    )
    assert check.verdict == "supported"
    assert 1024 < len(check.seeds) < 5000


def test_results_that_nobody_reads_again_are_not_held_in_memory(session, claim):
    def curves(*, seed):
        return {"score": normal(seed=seed), "curve": np.full(60_000, float(seed))}

    run, drawn = trial(curves).local(), []
    tracemalloc.start()
    claim.greater(run["score"], 0, max_seeds=64)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 8 * 60_000 * 64 / 4
    claim.figure(lambda axes, ends: drawn.extend(ends), run["curve"][-1], caption="Asked late.")
    session.close()
    assert drawn == list(range(64))


def test_a_share_whose_two_sides_always_agree_names_the_argument(claim):
    check = claim.usually(trial(before, dropout=0.5) >= trial(before), share=0.5)
    assert "Check that it uses dropout" in check.notes[0]


def test_a_rare_collapse_is_not_hidden_by_equal_seeds(folder):
    """One run in ten collapses. benchmarks/gate.py counts the passes over 1,000 blocks."""

    def collapsing(*, seed):
        return 0.2 if random.Random(f"{seed} bug").random() < 0.1 else before(seed=seed)

    for block in range(1, 7):
        with Session(seed=block, verify=False) as session:
            check = session.claim("No worse.").greater(trial(collapsing), trial(before), by=-0.005)
        assert check.verdict != "supported"


def test_a_list_of_answers_served_again_is_refused(claim):
    answers = [random.Random(n).random() < 0.7 for n in range(40)]
    with pytest.raises(ClaimError, match="seed % 40"):
        claim.usually(trial(lambda seed: answers[seed % 40]), 0.55, max_seeds=3000)
