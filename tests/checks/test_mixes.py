"""Green means evidence, on random mixes of state, patches, files and noise."""

import importlib
import random
import shutil

import pytest

from harness import ROOT, write
from pytest_claims import ClaimError, Session, trial

CHANCES = {
    "cache": 0.5,
    "checkpoint": 0.5,
    "ties": 0.4,
    "noise": 0.2,
    "state": 0.15,
    "state on disk": 0.1,
}


@pytest.mark.parametrize("number", range(16))
def test_no_false_claim_is_supported_and_every_sound_one_is(folder, number):
    rng = random.Random(number)
    parts = sorted(part for part, chance in CHANCES.items() if rng.random() < chance)
    has_state = any(part.startswith("state") for part in parts)
    shutil.copy(ROOT / "tests/programs/mixed.py", folder)
    mixed = importlib.import_module("mixed")
    score = trial(mixed.score, parts=parts)["score"]

    for _ in range(2):  # the second run reuses the first's trials
        mixed.history.clear()
        write(folder / "runs.txt", "")
        with Session(seed=number, reuse=True) as session:
            for _ in range(3):
                cause = rng.choice([None, None, "patch", "variable", "file"])
                truth, claimed = 0 if cause else 10, rng.choice([-5, 5, 15])
                with pytest.MonkeyPatch.context() as patch:
                    write(folder / "loss.txt", "10" if cause == "file" else "0")
                    patch.setattr(mixed.Knobs, "loss", 10 * (cause == "patch"))
                    if cause == "variable":
                        patch.setenv("LOSS", "10")
                    try:
                        verdict = session.claim("Scores.").greater(score, claimed).verdict
                    except ClaimError as error:
                        verdict = str(error)
                case = parts, cause, claimed
                if not has_state:
                    assert verdict == ("supported" if truth > claimed else "refuted"), case
                elif "noise" not in parts:
                    assert verdict.startswith("State carries over"), case
