"""`best_of` under pytest: one choice for all claims and workers, its replay, and its reports."""

import pytest

PROGRAM = """
import os, random
from pytest_claims import best_of, trial

def train(seed, rate):
    noise = random.Random(f"{seed} {rate}")
    return {"val": noise.gauss(0, 1), "test": noise.gauss(1, 0.1)}

def timing(seed, variant):
    return int.from_bytes(os.urandom(4))

tuned = best_of({rate: trial(train, rate=rate) for rate in range(4)}, seeds=2, on="val")
fastest = best_of({name: trial(timing, variant=name) for name in "ab"}, seeds=2, best="lowest")

def test_one(claim):
    claim.measure(tuned["test"], seeds=3)
    claim.measure(fastest, seeds=3)

def test_two(claim):
    claim.measure(fastest, seeds=3)
    claim.measure(tuned["val"], seeds=4)
"""


def test_every_claim_gets_the_same_choice_whatever_the_workers_the_selection_and_the_block(project):
    project.write(PROGRAM)
    parallel = project.run("-n", "2")
    tuned, fastest = parallel.claims["one"]["choices"]
    assert parallel.claims["two"]["choices"] == [fastest, tuned]
    assert (tuned["verified"], fastest["verified"]) == (True, False)

    alone = project.run("-k", "two", "--claims-seed=99")
    assert alone.claims["two"]["choices"][1] == tuned
    summary = f"chose {tuned['chosen']}, for the highest mean val on 2 seeds that no check reads."
    assert summary in alone.text
    for name in ("report.md", "report.html"):
        assert summary in (project.path / "claims-report" / name).read_text()


@pytest.mark.parametrize("is_batch", [False, True])
def test_an_error_in_a_tuning_trial_can_be_replayed(project, is_batch):
    project.write(f"""
        from pytest_claims import SEEDS, best_of, trial

        def train(seed, rate):
            return [1 / rate] * 2 if {is_batch} else 1 / rate

        def test_it(claim):
            options = {{"seed": SEEDS(2)}} if {is_batch} else {{}}
            candidates = {{rate: trial(train, rate=rate, **options) for rate in (2, 0)}}
            claim.greater(best_of(candidates), 0)
    """)
    (check,) = project.run().claims["it"]["checks"]
    assert "scored the candidate 0" in check["error"]
    replay = project.paste(check["replay"])
    assert "ZeroDivisionError" in replay.output


def test_the_replay_of_an_ordinary_seed_runs_the_winner(project):
    project.write(PROGRAM)
    replay = project.run("-k", "one", "--claims-replay=1", agree=False)
    chosen = replay.text.split(" chose ")[1][0]
    assert f"train(rate={chosen}) = " in replay.text
    assert replay.text.count(" train(rate=") == 1
