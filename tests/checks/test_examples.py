"""`sampled_from`: which examples are read, the rule for them, and how many calls they cost."""

import json
import os
import random
from dataclasses import dataclass

import pandas as pd
import pytest
from scipy import stats

from harness import calls, write
from pytest_claims import SEEDS, ClaimError, Session, command, recorded, sampled_from, trial


def answers(wins, losses, ties):
    """For each example: whether each of two models is right, and its number."""
    pairs = [(True, False)] * wins + [(False, True)] * losses + [(True, True)] * ties
    return [(*pair, number) for number, pair in enumerate(pairs)]


def is_right(*, example, model, kind=bool):
    with open("calls.log", "a") as log:
        print(model, example[2], file=log)
    return kind(example[model])


def guesses(*, example, model):
    """A sampled answer, which no seed fixes."""
    return is_right(example=example, model=model) and os.urandom(1)[0] > 60


def sides(examples, fn=is_right, **given):
    example = sampled_from(examples)
    return [trial(fn, example=example, model=model, **given) for model in (0, 1)]


@pytest.fixture
def quick(folder):
    with Session(verify=False) as session:
        yield session.claim("It holds.")


def test_each_example_is_read_once_and_every_call_is_counted(folder):
    with Session(report="out") as session:
        check = session.claim("It is better.").greater(*sides(answers(125, 25, 350)))
    assert (check.verdict, check.verified, check.rule) == ("supported", True, "betting")
    assert len(set(check.seeds)) == check.size < 300
    assert {int(call.split()[1]) for call in calls(folder)} == set(check.seeds)
    assert session.record.run.trials.calls == len(calls(folder)) == 2 * check.size + 10
    for name in ("report.md", "report.html"):
        text = (folder / "out" / name).read_text()
        assert f"Read {check.size} of 500 examples" in text
        assert f"Made {len(calls(folder))} calls" in text


@pytest.mark.parametrize("kind", [bool, int, float])
@pytest.mark.parametrize(
    ("counts", "verdict", "size"),
    [((10, 6, 24), "inconclusive", 40), ((40, 0, 0), "supported", 11), ((0, 40, 0), "refuted", 11)],
)
def test_the_rule_for_a_yes_or_no(quick, counts, verdict, size, kind):
    check = quick.greater(*sides(answers(*counts), kind=kind))
    assert (check.verdict, check.size) == (verdict, size)


def test_a_share_and_a_clean_sweep_get_exact_ranges(quick):
    ours, base = sides(answers(40, 0, 0))
    unseen = 1 - 0.025 ** (1 / 11)
    assert quick.greater(ours, base).range == pytest.approx((1 - 2 * unseen, 1))
    share = quick.greater(sides(answers(90, 10, 0))[0], 0.5)
    exact = stats.binomtest(share.values.count(0.5), share.size).proportion_ci()
    assert share.range == pytest.approx((exact.low - 0.5, exact.high - 0.5))


def test_long_runs_of_ties_neither_end_a_check_nor_decide_it(quick):
    assert quick.greater(*sides(answers(14, 0, 600))).verdict == "supported"
    assert quick.greater(*sides(answers(0, 0, 100)), by=-0.01).verdict == "inconclusive"
    same = quick.equal(*sides(answers(0, 0, 300)), within=0.05)
    assert (same.verdict, "varied with the example" in same.notes[0]) == ("supported", True)


def test_wins_ties_and_losses_in_one_number(quick):
    """They begin as 0s and 1s, and must not be taken to have no -1."""
    for block in range(1, 6):
        with Session(seed=block, verify=False) as session:
            judged = trial(lambda example: example, example=sampled_from([1, 0, 0, -1] * 10))
            assert session.claim("It wins.").greater(judged, 0).verdict == "inconclusive"


def test_other_numbers_get_the_t_rule(quick):
    scores = [random.Random(n).gauss(1, 0.2) for n in range(100)]
    check = quick.greater(trial(lambda example: example, example=sampled_from(scores)), 0)
    assert (check.rule, check.values) == ("t", [scores[place] for place in check.seeds])


def test_examples_against_recorded_runs(quick):
    check = quick.greater(sides(answers(27, 3, 0))[0], recorded([0.14, 0.16, 0.15]), seeds=30)
    assert (check.verdict, check.means) == ("supported", pytest.approx([0.9, 0.15]))


def test_the_block_fixes_the_order(folder):
    def order(block):
        with Session(seed=block, verify=False) as session:
            return session.claim("Any.").measure(sides(answers(10, 10, 0))[0]).seeds

    assert order(0) == order(0) != order(1)
    assert sorted(order(0)) == list(range(20)) != order(0)


def test_a_seed_goes_only_to_a_function_that_names_it(quick):
    example = sampled_from(range(9))
    unasked = trial(lambda example, **rest: len(rest), example=example)
    assert set(quick.measure(unasked).values) == {0}
    assert len(set(quick.measure(trial(lambda example, seed: seed, example=example)).values)) == 9


@dataclass
class Question:
    text: str
    answer: int


def test_rows_fields_and_objects(claim):
    frame = pd.DataFrame({"count": range(9), "share": 0.5}, index=list("abcdefghi"))
    row = sampled_from(frame)
    is_whole = trial(lambda row: isinstance(row["count"], int) and row.share == 0.5, row=row)
    assert claim.reproduces(is_whole, 1, within=0.01).size == 9
    assert claim.measure(trial(lambda n: n, n=row["count"])).mean == 4
    questions = sampled_from([Question("?" * n, n) for n in range(9)])
    size = claim.measure(trial(lambda q: len(q.text) + q.answer, q=questions))
    assert (size.mean, size.verified) == (8, True)


def test_only_the_examples_drawn_are_touched(quick):
    class Lazy:
        touched = 0

        def __len__(self):
            return 1_000_000

        def __getitem__(self, place):
            Lazy.touched += 1
            return True, False, place

    assert quick.greater(*sides(Lazy())).size == 11
    assert Lazy.touched <= 22


@pytest.mark.parametrize("fn", [is_right, lambda **given: is_right(**given)])
def test_rivals_and_tables_share_what_was_paid_for(quick, folder, fn):
    ours, base = sides(answers(30, 0, 0), fn)
    quick.greater(ours, {"base": base, "a half": 0.5})
    table = quick.table({"ours": {"all": ours}, "base": {"all": base}})
    assert (table["ours", "all"].bold, table["base", "all"].bold) == (True, False)
    assert "30 examples" in table.to_markdown()
    assert len(calls(folder)) == len(set(calls(folder))) == 60


@pytest.mark.processes
def test_a_command_gets_the_example_as_json(claim, folder):
    write(folder / "score.py", "import json, sys; print(len(json.loads(sys.argv[1])['text']))")
    texts = [{"text": text} for text in ("it's", '"; rm x', "{}", "é")]
    size = claim.measure(trial(command("python -S score.py {q}"), q=sampled_from(texts)))
    assert sorted(size.values) == [1, 2, 4, 7]


@pytest.mark.parametrize("fn", [is_right, guesses])
def test_a_longer_list_reuses_what_was_paid_for(folder, fn):
    paid = []
    for length in (60, 80):
        with Session(reuse=True) as session:
            session.claim("Any.").measure(*sides(answers(length, 0, 0), fn))
        paid.append(session.record.run.trials)
    assert (paid[1].reused, paid[1].computed) == (120, 40)
    assert paid[0].calls + paid[1].calls == len(calls(folder)) < 160 + 90


NOISE = random.Random()  # these trials run in the test's process, so each call moves it on


def varies(*, example, model):
    return is_right(example=example, model=model) + NOISE.random()


def test_an_answer_that_varies_keeps_its_verdict_for_a_few_calls_more(folder):
    NOISE.seed(0)
    with Session(verify="strict") as session:
        check = session.claim("It is better.").greater(*sides(answers(50, 0, 0), varies))
    assert (check.verdict, check.unverified_cause) == ("supported", "noise")
    assert "Not repeatable: an example" in check.notes[0]
    assert len(calls(folder)) <= 2 * check.size + 2 * 8


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda c: sampled_from([]), "the list is empty"),
        (lambda c: sampled_from(n for n in range(9)), "Got the generator"),
        (lambda c: sampled_from({"a": 1}), "Got the dict"),
        (lambda c: sampled_from("test.csv"), "Got the str"),
        (lambda c: sampled_from(range(10**12)), "at most 20,000,000"),
        (lambda c: sampled_from([1], ahead=-1), "ahead must be"),
        (lambda c: json.dumps(str(sampled_from([1]))), "has no value until a trial runs"),
        (lambda c: c.greater(sides([1] * 9)[0], sides([2] * 9)[1]), "two different lists"),
        (lambda c: c.greater(*sides([1] * 5)), "A list of 5 examples can never support"),
        (lambda c: c.measure(*sides([1] * 5), seeds=6), "more than the list's 5 examples"),
        (lambda c: c.measure(trial(dict, x=sampled_from([1, 2])["a"])), r"no EXAMPLE\['a'\] in"),
        (lambda c: sides([1], kind=SEEDS(2)), "SEEDS can't be combined"),
    ],
)
def test_bad_input(claim, make, message):
    with pytest.raises(ClaimError, match=message):
        make(claim)


def coin(*, seed, chance):
    return random.Random(seed).random() < chance


def test_over_seeds_always_against_never_is_decided(quick):
    always, often, never = (trial(coin, chance=chance) for chance in (1, 0.7, 0))
    for check in (quick.greater(always, never), quick.greater(always - never, 0)):
        assert (check.verdict, check.rule, check.size) == ("supported", "betting", 11)
    assert quick.greater(never, always, seeds=20).verdict == "refuted"
    assert quick.greater(often, never).rule == "betting"
    assert (
        quick.greater(always, trial(coin, chance=2), by=-0.5)
        .notes[0]
        .startswith("No result varied")
    )
