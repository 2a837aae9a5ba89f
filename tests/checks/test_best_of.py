"""`best_of` on trials: it chooses on seeds that no check reads, and is then the winner."""

import math
import os
from itertools import count

import numpy as np
import pytest

from experiments import normal
from harness import QUICK
from pytest_claims import (
    SEEDS,
    ClaimError,
    Session,
    across,
    best_of,
    metric,
    recorded,
    sampled_from,
    slope,
    trial,
)
from pytest_claims.errors import StateError
from pytest_claims.reports.choices import describe_with_scores
from pytest_claims.seeds import (
    MAX_SEEDS,
    SEED_LIMIT,
    TUNING_SEED_COUNT,
    position_in_block,
    seed_at,
    tuning_seed_at,
)

pytestmark = pytest.mark.filterwarnings("error")

RATES = (0.001, 0.01, 0.1)
TUNING_SEEDS = [tuning_seed_at(position) for position in range(5)]


def train(*, seed, rate, bonus=0.0):
    """Its validation score is best at the rate 0.01, and its test score at the rate 0.1."""
    val = normal(seed=seed, mean=0.9 + bonus - abs(math.log10(rate) + 2) / 10, sd=0.01)
    return {"val": val, "test": normal(seed=seed + 1, mean=rate, sd=0.01), "curve": [0, val]}


def candidates(**options):
    return {rate: trial(train, rate=rate, **options) for rate in RATES}


TUNED = best_of(candidates(), seeds=5, on="val")


def test_it_is_the_candidate_with_the_best_score_on_the_tuning_seeds(claim):
    check = claim.measure(TUNED["test"], seeds=4)
    assert check.values == [train(seed=seed, rate=0.01)["test"] for seed in range(4)]
    assert [experiment.call for experiment in check.experiments] == ["train(rate=0.01)"]
    assert check.sides == ["best_of(train(rate=...))['test']"]

    (choice,) = check.choices
    assert (choice.chosen, choice.score, choice.seeds) == ("0.01", "val", TUNING_SEEDS)
    means = [np.mean([train(seed=s, rate=rate)["val"] for s in TUNING_SEEDS]) for rate in RATES]
    assert [candidate.mean for candidate in choice.candidates] == pytest.approx(means)


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ({"on": "test"}, "0.1"),
        ({"on": "test", "best": "lowest"}, "0.001"),
        ({"on": lambda run: run["curve"][-1], "seeds": 1}, "0.01"),
        ({"on": lambda run: run["val"] > 0.85}, "0.01"),
    ],
)
def test_on_and_best_say_what_wins(claim, options, chosen):
    tuned = best_of(candidates(), **options)
    assert claim.measure(tuned["test"], seeds=2).choices[0].chosen == chosen


def test_without_on_the_candidate_itself_is_scored_and_lends_its_name_and_unit(claim):
    named = {rate: run["val"].named(f"{rate} accuracy", "%") for rate, run in candidates().items()}
    check = claim.greater(best_of(named), 0.85)
    assert (check.verdict, check.names[0], check.unit) == ("supported", "tuned accuracy", "%")
    assert (
        "chose 0.01, for the highest mean accuracy on 5 seeds that no check"
        in describe_with_scores(check.choices[0])
    )


def test_no_block_has_a_tuning_seed_and_each_fits_32_bits():
    seeds = [tuning_seed_at(position) for position in range(TUNING_SEED_COUNT)]
    assert len(set(seeds)) == TUNING_SEED_COUNT
    # Block 0 ends far below this limit, and every other block is below it by construction.
    assert 2 * MAX_SEEDS < SEED_LIMIT < min(seeds) - 10_000
    assert max(seeds) + 10_000 < 2**31
    for block in (0, 7):
        assert [seed_at(block, position_in_block(block, s)) for s in seeds[:99]] == seeds[:99]


@pytest.mark.parametrize("block", [0, 12345])
def test_batches_of_tuning_seeds_hold_no_seed_of_a_check(folder, block):
    batches = []

    def score(seeds, mean):
        batches.append(seeds)
        return [normal(seed=seed, mean=mean) for seed in seeds]

    tuned = best_of({mean: trial(score, seeds=SEEDS(4), mean=mean).local() for mean in (0, 9)})
    with Session(seed=block) as session:
        check = session.claim("It holds.").measure(tuned, seeds=6)
    assert (check.choices[0].chosen, check.choices[0].seeds) == ("9", TUNING_SEEDS)
    tuning_batches = [batch for batch in batches if set(batch) & set(TUNING_SEEDS)]
    assert len(tuning_batches) == 4
    assert min(map(min, tuning_batches)) > SEED_LIMIT > max(check.seeds)


def test_reproduces_may_not_name_a_tuning_seed(claim):
    assert claim.reproduces(TUNED["test"], 0.01, within=0.02).verdict == "supported"
    with pytest.raises(ClaimError, match="so no check may read it"):
        claim.reproduces(TUNED["test"], 0.01, within=0.02, seeds=[0, TUNING_SEEDS[2]])


def test_a_claim_chooses_once_and_counts_the_tuning_trials(folder):
    calls = []

    def score(seed, mean):
        calls.append(seed)
        return normal(seed=seed, mean=mean)

    tuned = best_of({mean: trial(score, mean=mean).local() for mean in (0, 9)}, seeds=3)
    with Session(**QUICK) as session:
        claim = session.claim("It holds.")
        claim.measure(tuned, seeds=2)
        claim.measure(tuned * 2, seeds=2)
    assert sorted(seed for seed in calls if seed > 9) == sorted(2 * TUNING_SEEDS[:3])
    assert len(session.record.claims[0].choices) == 1
    assert session.record.run.trials.computed == len(calls)


def test_of_candidates_that_tie_the_first_is_chosen(claim):
    noise = trial(normal)
    tuned = best_of({"low": noise - 1, "first": noise, "second": (noise + 0.1) - 0.1})
    check = claim.measure(tuned, seeds=2)
    assert [candidate.is_best for candidate in check.choices[0].candidates] == [False, True, True]
    assert check.choices[0].chosen == "first"
    assert "the first of 2 candidates that tied" in repr(check)


def test_a_note_says_that_the_winner_may_be_the_rival_itself(claim):
    same = claim.greater(TUNED["test"], trial(train, rate=0.01)["test"], seeds=3)
    other = claim.greater(TUNED["test"], trial(train, rate=0.001)["test"] * 2, seeds=3)
    assert same.verdict == "inconclusive"
    assert ["gained nothing" in repr(check) for check in (same, other)] == [True, False]


def fragile(*, seed, mean, to):
    return to if seed in TUNING_SEEDS[:2] else normal(seed=seed, mean=mean)


@pytest.mark.parametrize("to", [math.nan, math.inf, -math.inf])
def test_a_candidate_that_diverges_on_any_seed_is_not_chosen(claim, to):
    best_if_stable = trial(fragile, mean=100, to=to)
    check = claim.measure(best_of({"fast": best_if_stable.log(), "slow": trial(normal)}), seeds=2)
    fast, _ = check.choices[0].candidates
    assert (check.choices[0].chosen, fast.mean, fast.diverged) == ("slow", None, 2)
    assert "fast diverged on 2 of 5" in repr(check)
    with pytest.raises(ClaimError, match=r"Every candidate .* has diverged"):
        claim.measure(best_of({"fast": best_if_stable}), seeds=2)


def test_fillna_gives_a_diverged_candidate_a_score(claim):
    both = {"fast": trial(fragile, mean=100, to=math.nan), "slow": trial(normal)}
    tuned = best_of(both, on=lambda run: run.fillna(0))
    assert claim.measure(tuned, seeds=2).choices[0].chosen == "fast"


def test_an_outer_choice_has_seeds_of_its_own(claim):
    methods = {bonus: best_of(candidates(bonus=bonus), seeds=3, on="val") for bonus in (0.05, 0)}
    check = claim.measure(best_of(methods, seeds=2, on="val")["val"], seeds=2)
    assert [(choice.chosen, choice.seeds) for choice in check.choices] == [
        ("0.01", TUNING_SEEDS[:3]),
        ("0.01", TUNING_SEEDS[:3]),
        ("0.05", TUNING_SEEDS[3:]),
    ]
    assert check.values == [train(seed=seed, rate=0.01, bonus=0.05)["val"] for seed in (0, 1)]


WINNER = trial(train, rate=0.01)
RIVAL = trial(train, rate=0.1)


@pytest.mark.parametrize(
    "build",
    [
        lambda run: run["val"] - RIVAL["val"],
        lambda run: run["val"] > RIVAL["val"] + 0.1,
        lambda run: np.max(run["curve"]).log(),
        lambda run: run.map(lambda result: result["val"] * 2),
        lambda run: slope({0: RIVAL["val"], 2: run["val"]}),
        lambda run: across({"a": run["val"], "b": RIVAL["val"]}),
        lambda run: across({"a": run["val"], "b": RIVAL["val"]}, "iqm"),
    ],
)
def test_it_takes_part_in_any_quantity_as_the_winner_would(claim, build):
    tuned = claim.measure(build(TUNED), seeds=8)
    plain = claim.measure(build(WINNER), seeds=8)
    assert (tuned.mean, tuned.range, tuned.tasks) == (plain.mean, plain.range, plain.tasks)
    assert tuned.choices[0].chosen == "0.01"


def test_candidates_may_be_means_across_tasks(claim):
    def on_both(first):
        return across({"a": first, "b": trial(normal)})

    diverging = on_both(trial(fragile, mean=100, to=math.inf))
    check = claim.measure(best_of({1: diverging, 2: on_both(trial(normal, mean=4))}), seeds=3)
    assert (check.choices[0].chosen, check.basis.count) == ("2", 2)


def test_it_needs_no_more_seeds_for_support_than_the_winner(by_default):
    assert by_default.less(TUNED["test"], 0.5).size == by_default.less(WINNER["test"], 0.5).size


def test_rivals_tables_and_figures_get_the_winner_on_the_seeds_of_checks(folder):
    drawn = []
    only_drawn = best_of(candidates(), on="test", label="for the figure")
    with Session(**QUICK) as session:
        claim = session.claim("It holds.")
        claim.figure(
            lambda axes, *lists: drawn.extend(lists),
            TUNED["val"],
            only_drawn["val"],
            caption="Both",
        )
        checks = claim.less(RIVAL["val"], {"tuned": TUNED["val"]}, seeds=3)
        table = claim.table(
            {"tuned": {"val": TUNED["val"]}, "rival": {"val": RIVAL["val"]}}, seeds=3
        )
    assert drawn == [[train(seed=s, rate=rate)["val"] for s in range(3)] for rate in (0.01, 0.1)]
    assert (
        checks["tuned"].means[1] == table["tuned", "val"].mean == pytest.approx(np.mean(drawn[0]))
    )
    assert [choice.chosen for choice in session.record.claims[0].choices] == ["0.01", "0.1"]


def test_a_patch_that_changes_the_candidates_changes_the_choice(session, monkeypatch):
    def score(seed, name):
        return normal(seed=seed, mean=9 * (os.environ.get("FAVOURITE") == name))

    for favourite in ("a", "b"):
        monkeypatch.setenv("FAVOURITE", favourite)
        tuned = best_of({name: trial(score, name=name) for name in "ab"})
        assert session.claim(favourite).measure(tuned, seeds=2).choices[0].chosen == favourite


@pytest.mark.forks
def test_state_between_the_tuning_trials_of_a_losing_candidate_is_an_error(claim):
    calls = count()

    def leaky(*, seed):
        return normal(seed=seed) - 10 - next(calls)

    with pytest.raises(StateError, match="State carries over") as raised:
        claim.greater(best_of({"sound": trial(normal), "leaky": trial(leaky)}), -1)
    assert "scored the candidate leaky" in " ".join(raised.value.__notes__)


@pytest.mark.forks
@pytest.mark.parametrize("seeds", [1, 3])
def test_noisy_candidates_are_chosen_among_once_for_all_claims(session, seeds):
    def timing(*, seed, variant):
        return int.from_bytes(os.urandom(4))

    tuned = best_of({variant: trial(timing, variant=variant) for variant in "ab"}, seeds=seeds)
    first, second = [session.claim(name).measure(tuned, seeds=3) for name in ("One.", "Two.")]
    assert first.choices == second.choices
    assert "No repeat has confirmed the scores" in repr(first)


def test_a_mistake_in_the_score_names_the_candidate_and_makes_the_check_an_error(folder):
    with Session(**QUICK) as session:
        claim = session.claim("It holds.")
        with pytest.raises(ClaimError, match=r"has no \['vall'\]"):
            claim.greater(best_of(candidates(), on="vall")["test"], 0, label="gain")
    (check,) = session.record.claims[0].checks
    assert (check.verdict, check.verb, check.label, check.seeds) == ("error", "greater", "gain", [])
    assert "scored the candidate 0.001" in check.error


def test_a_whole_dict_is_no_score(claim):
    with pytest.raises(ClaimError, match=r"is a dict with the keys(.|\n)*on="):
        claim.greater(best_of(candidates())["test"], 0)


NOISE = trial(normal)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: best_of({}), "no candidates"),
        (lambda: best_of([NOISE, NOISE]), "takes a dict of candidates"),
        (lambda: best_of(dict.fromkeys(range(1001), NOISE)), "at most 1,000 candidates"),
        (lambda: best_of({1: NOISE, "1": NOISE}), "Two candidates would both be shown as '1'"),
        (lambda: best_of({"a": NOISE, "b": 0.9}), "candidate 'b' is the float 0.9"),
        (lambda: best_of({"a": NOISE, "b": recorded([1, 2])}), "candidates of one kind"),
        (lambda: best_of({"a": NOISE}, seeds=0), "seeds of best_of must say"),
        (lambda: best_of({"a": NOISE}, seeds=[1, 2]), "seeds of best_of must say"),
        (lambda: best_of({"a": NOISE}, best="max"), '"highest" or "lowest"'),
        (lambda: best_of({"a": NOISE}, label=" "), "label of best_of"),
        (lambda: best_of({"a": NOISE}, on=lambda run: 0.5), "must return a quantity"),
        (
            lambda: best_of({"a": trial(lambda x: x, x=sampled_from([1, 2]))}),
            "examples of sampled_from",
        ),
        (lambda: best_of({"a": metric(np.mean, [1, 0] * 20)}), "a score for each seed or run"),
        (lambda: TUNED["test"].at("main"), r"Call \.at on each candidate"),
        (lambda: TUNED.local(), r"Call \.local on each candidate"),
    ],
)
def test_misuse_is_refused_before_anything_runs(misuse, message):
    with pytest.raises(ClaimError, match=message):
        misuse()
