"""A gate is an error where a patch would reach one side, or today's code would reach both."""

import pytest

from harness import git, run_script, write
from pytest_claims import ClaimError

MODEL = """
import dataclasses, json, pathlib, random, time
EPOCHS = 10
BASE = 1.0
STARTED = time.time()
DEFAULTS = {"rate": 1.0}
STEP_SIZE = 1.0

@dataclasses.dataclass
class Config:
    rate: float = 1.0
    decay: float = BASE * 2

    def total(self):
        return self.rate + self.decay

def make():
    return {"momentum": 0.9}

def score(x):
    return x * 1.0

def evaluate(*, seed, config=None, **_):
    return EPOCHS + (config.total() if config else 0) + random.Random(seed).random() + 0 * STARTED

def cached(*, seed):
    if not (file := pathlib.Path(f"made/{seed}")).exists():
        file.parent.mkdir(exist_ok=True)
        file.write_text(str(evaluate(seed=seed)))
    return float(file.read_text())
"""
GATE = """
import json, pathlib
import model
from model import Config, score
from pytest_claims import trial
SHIFT = {"by": 0}

def glue(*, seed):
    return model.evaluate(seed=seed) + SHIFT["by"]

%s

def test_it(claim):
    %s
    now = %s
    claim.greater(now, now.at("main"), by=-0.5, seeds=5, alpha=0.05)
"""


@pytest.fixture
def gate(folder):
    def run(quantity, edit=("", ""), in_claim="", at_import="", **settings):
        write(folder / "test_it.py", GATE % (at_import, in_claim, quantity))
        if not (folder / ".git").exists():
            write(folder / "model.py", MODEL)
            write(folder / "settings.json", '{\n"width": 64\n}')
            write(folder / ".gitignore", "made/\n.claims_cache/")
            for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
                git(folder, *words)
        for file in (folder / "model.py", folder / "settings.json"):
            file.write_text(file.read_text().replace(*edit))
        return run_script(folder, **settings).claims[0].checks[0]

    return run


@pytest.mark.parametrize(
    ("experiment", "patch", "name"),
    [
        ("model.evaluate", {"in_claim": "model.EPOCHS = 20"}, "model.EPOCHS"),
        ("model.evaluate", {"at_import": "model.EPOCHS = 20"}, "model.EPOCHS"),
        (
            "model.evaluate, config=Config()",
            {"in_claim": "Config.total = lambda _: 9"},
            "model.Config",
        ),
        ("glue", {"in_claim": "SHIFT['by'] = 10"}, "test_it.SHIFT"),
    ],
)
def test_a_patch_that_only_todays_side_would_get(folder, gate, experiment, patch, name):
    with pytest.raises(ClaimError, match=rf"has changed {name}, and only today's side"):
        gate(f"trial({experiment})", ("EPOCHS = 10", "EPOCHS = 5"), **patch)


def test_a_patch_that_both_sides_make_is_sound(gate):
    assert gate("trial(glue)", at_import="model.EPOCHS = 20").verdict == "supported"


@pytest.mark.parametrize(
    ("quantity", "edit", "named"),
    [
        (
            "trial(model.evaluate, config=Config())",
            ("rate: float = 1.0", "rate: float = 0.1"),
            "Config",
        ),
        ("trial(model.evaluate, config=Config())", ("BASE = 1.0", "BASE = 0.1"), "model.BASE"),
        ("trial(model.evaluate, more=model.DEFAULTS)", ('"rate": 1.0', '"rate": 0.1'), "DEFAULTS"),
        ("trial(model.evaluate, lr=model.STEP_SIZE)", ("SIZE = 1.0", "SIZE = 0.1"), "STEP_SIZE"),
        ("trial(model.evaluate, **model.make())", ("0.9", "5e-1"), "momentum=0.5"),
        (
            "trial(model.evaluate, more=json.loads(pathlib.Path('settings.json').read_text()))",
            ("64", "2"),
            "width=2 is a setting in settings.json",
        ),
        ("trial(model.evaluate).map(score)", ("x * 1.0", "x * 0.1"), "model.score"),
        ("-trial(model.evaluate).map(lambda x: [score(x)])[0]", ("x * 1.0", "x"), "model.score"),
    ],
)
def test_an_edit_that_both_sides_would_get(gate, quantity, edit, named):
    with pytest.raises(ClaimError, match=rf"{named}.*Build it inside the experiment"):
        gate(quantity, edit)


@pytest.mark.parametrize(
    "edit", [("self.rate + self.decay", "self.rate"), ("EPOCHS = 10", "EPOCHS = 1")]
)
def test_an_edit_that_each_side_has_its_own_of_is_judged(gate, edit):
    quantity = "trial(model.evaluate, config=Config(), layers=1).map(score)"
    assert gate(f"{quantity} * trial(glue)", edit).verdict == "refuted"


@pytest.mark.parametrize("is_filled_already", [False, True])
def test_a_cache_that_git_ignores(folder, gate, is_filled_already):
    for seed in range(5 * is_filled_already):
        write(folder / f"made/{seed}", f"5.{seed}")
    with pytest.raises(ClaimError, match=r"(?s)reads made/0.*claims_data = made/"):
        gate("trial(model.cached)", ("EPOCHS = 10", "EPOCHS = 5"))
