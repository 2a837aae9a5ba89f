"""Green means evidence, on random mixes of state, leaks, patches, files and noise."""

import importlib
import random
import shutil

import pytest

from harness import ROOT, write
from pytest_claims import ClaimError, Session, trial

pytestmark = [pytest.mark.forks, pytest.mark.usefixtures("slow_clock")]

SOUND = {"cache": 0.5, "checkpoint": 0.5, "ties": 0.3, "noise": 0.2}
UNSOUND = {"state": 0.15, "state on disk": 0.1}


@pytest.fixture
def mixed(folder):
    shutil.copy(ROOT / "tests/programs/mixed.py", folder)
    write(folder / "loss.txt", "0")
    return importlib.import_module("mixed")


def draw(rng, chances):
    return sorted(part for part, chance in chances.items() if rng.random() < chance)


def outcome(verb, *arguments, **options):
    try:
        check = verb(*arguments, **options)
    except ClaimError:
        return "error", False
    return check.verdict, check.verified


@pytest.mark.parametrize("number", range(4))
def test_patches_and_state(folder, mixed, number):
    rng = random.Random(number)
    parts = draw(rng, SOUND | UNSOUND)
    score = trial(mixed.score, parts=parts)["score"]
    for _ in range(2):  # the second run reuses the first's trials
        write(folder / "runs.txt", "")
        with Session(seed=number, reuse=True) as session:
            for _ in range(2):
                cause = rng.choice([None, None, "patch", "variable", "file"])
                truth, claimed = 0 if cause else 10, rng.choice([-5, 5, 15])
                with pytest.MonkeyPatch.context() as patch:
                    write(folder / "loss.txt", "10" if cause == "file" else "0")
                    patch.setattr(mixed.Knobs, "loss", 10 * (cause == "patch"))
                    if cause == "variable":
                        patch.setenv("LOSS", "10")
                    verdict, verified = outcome(session.claim("Scores.").greater, score, claimed)
                case = parts, cause, claimed
                if UNSOUND.keys() & parts:
                    assert verdict == "error", case
                else:
                    assert verdict == ("supported" if truth > claimed else "refuted"), case
                    assert verified or "noise" in parts, case


@pytest.mark.parametrize("number", range(4))
def test_leaks_between_sides_and_between_claims(mixed, number):
    rng = random.Random(number)
    parts, hideout = draw(rng, SOUND), list(mixed.HIDEOUTS)[number % len(mixed.HIDEOUTS)]
    plain, leaky = (
        trial(mixed.score, parts=parts, hideout=hideout, leaks=leaks)["score"]
        for leaks in (False, True)
    )
    # The plain side scores 10 and the leaky one 30. A leak brings the plain side up to 30.
    true = [lambda c: c.greater(plain, 0), lambda c: c.greater(leaky, 20)]
    false = [lambda c: c.greater(plain, 20), lambda c: c.equal(plain, leaky, within=10)]
    with Session(seed=number) as session:
        for ask in rng.sample(true + false, 4):
            verdict, verified = outcome(ask, session.claim("It holds."))
            assert verdict == ("supported" if ask in true else "refuted"), (parts, hideout)
            assert verified or "noise" in parts
