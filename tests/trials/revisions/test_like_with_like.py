"""A gate is an error where a patch would reach one side, or today's code would reach both."""

import pytest

from harness import git, run_script, write
from pytest_claims import ClaimError

pytestmark = pytest.mark.processes

MODEL = """
import dataclasses, functools, json, pathlib, random, time
EPOCHS = 10
BASE = 1.0
STARTED = time.time()

@dataclasses.dataclass
class Config:
    rate: float = 1.0
    decay: float = BASE * 2

    def total(self):
        return self.rate + self.decay

def score(x):
    return x * 1.0

def evaluate(*, seed, config=None, **_):
    return EPOCHS + (config.total() if config else 0) + random.Random(seed).random() + 0 * STARTED

class Offset:
    def __init__(self, function):
        functools.update_wrapper(self, function)
        self.offset = BASE

    def __call__(self, *, seed):
        return self.__wrapped__(seed=seed) + self.offset

@Offset
def decorated(*, seed):
    return evaluate(seed=seed)

def judged(*, seed, judge):
    return judge(evaluate(seed=seed))

def width(*, seed, file):
    return json.loads(file.read_text())["width"] + random.Random(seed).random()

def saves_a_checkpoint(*, seed, out):
    data = [pathlib.Path(name).read_text() for name in ("made/data", "made/cache/models--a/b")]
    out.write_text("weights")
    return evaluate(seed=seed) + sum(map(float, data))

def cached_with_try(*, seed):
    try:
        return float(pathlib.Path(f"made/{seed}").read_text())
    except OSError:
        pathlib.Path(f"made/{seed}").write_text(str(evaluate(seed=seed)))
        return evaluate(seed=seed)

def cached(*, seed):
    if not (file := pathlib.Path(f"made/{seed}")).exists():
        file.parent.mkdir(exist_ok=True)
        file.write_text(str(evaluate(seed=seed)))
    return float(file.read_text())
"""
GATE = """
import pathlib
import model
from model import Config, score
from pytest_claims import FOLDER, trial
SHIFT = {"by": 0}

def glue(*, seed):
    return model.evaluate(seed=seed) + SHIFT["by"]

%s

def test_it(claim):
    %s
    now = %s
    claim.greater(now, now.at("main", same=%r), by=-0.5, seeds=5, alpha=0.05)
"""


@pytest.fixture
def gate(folder):
    def run(quantity, edit=("", ""), in_claim="", at_import="", same=(), **settings):
        write(folder / "test_it.py", GATE % (at_import, in_claim, quantity, same))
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
            {"in_claim": "Config.total = lambda _: 9", "same": "config"},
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
    assert gate(f"{quantity} * trial(glue)", edit, same="config").verdict == "refuted"


def test_a_function_that_a_decorator_has_made_an_object_is_the_revisions(gate):
    assert gate("trial(model.decorated)", ("BASE = 1.0", "BASE = 0.25")).estimate == pytest.approx(
        -0.75
    )


def test_a_lambda_that_is_meant_for_both_sides(gate):
    quantity = "trial(model.judged, judge=lambda x: factor * x)"
    check = gate(quantity, ("EPOCHS = 10", "EPOCHS = 9"), in_claim="factor = 3", same="judge")
    assert check.estimate == pytest.approx(-3)


def test_an_edited_function_cannot_be_meant_for_both_sides(gate):
    with pytest.raises(ClaimError, match=r"today's `judge`.*model\.score differs from main"):
        gate("trial(model.judged, judge=score)", ("x * 1.0", "x * 2.0"), same="judge")


def test_a_path_that_is_meant_for_both_sides_is_todays_file(gate):
    check = gate("trial(model.width, file=pathlib.Path('settings.json'))", ("64", "2"), same="file")
    assert check.identical
    assert 2 < check.means[1] < 3


def test_untracked_data_and_downloads_are_not_taken_for_caches(folder, gate):
    write(folder / "made/data", "1")
    write(folder / "made/cache/models--a/b", "2")
    check = gate("trial(model.saves_a_checkpoint, out=FOLDER / 'a')", ("EPOCHS = 10", "EPOCHS = 9"))
    assert check.estimate == pytest.approx(-1)


@pytest.mark.parametrize(
    ("experiment", "is_filled_already"),
    [("cached", False), ("cached", True), ("cached_with_try", True)],
)
def test_a_cache_that_git_ignores(folder, gate, experiment, is_filled_already):
    for seed in range(5 * is_filled_already):
        write(folder / f"made/{seed}", f"5.{seed}")
    with pytest.raises(ClaimError, match=r"(?s)reads made/0.*claims_data = made/"):
        gate(f"trial(model.{experiment})", ("EPOCHS = 10", "EPOCHS = 5"))
