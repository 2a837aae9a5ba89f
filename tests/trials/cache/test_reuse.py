"""--claims-reuse, and the store behind it."""

import os
from pathlib import Path

import pytest

from experiments import normal
from harness import PRELUDE, run_script, write
from pytest_claims.trials.cache.dependencies import machine_digest
from pytest_claims.trials.cache.store import MAX_MACHINES, Store, trim_kept_results

pytestmark = pytest.mark.usefixtures("slow_clock")

CLAIM = """
import functools
from pathlib import Path
import helper, unused

@functools.cache
def configuration():
    with open("config" + os.extsep + "yaml") as file:
        return float(file.read())

def experiment(*, seed, data):
    import lazy
    # None of these changes the result, so no repeat would notice an edit.
    os.listdir("images"), os.environ.get("STYLE"), os.path.exists("override.json")
    Path(__file__).with_name("folds").joinpath(str(seed)).read_text()
    return helper.shift() + float(data.read_text()) + 0 * configuration() + normal(seed=seed)

def test_it(claim):
    claim.greater(trial(experiment, data=Path("data.txt")), 0, by=1)
"""


def lay_out(folder):
    write(folder / "helper.py", "from deep import VERSION\ndef shift():\n    return 20")
    write(folder / "deep.py", "VERSION = 1")
    write(folder / "library-1.dist-info/METADATA", "Name: library\nVersion: 1")
    for name in ("data.txt", "config.yaml", "lazy.py", "unused.py", "images/1.png"):
        write(folder / name, "0")
    for seed in range(8):
        write(folder / f"folds/{seed}", "")
    write(folder / "test_it.py", CLAIM, PRELUDE)


@pytest.fixture
def first(folder):
    lay_out(folder)
    return run_script(folder)


def counts(record):
    return record.run.trials.computed, record.run.trials.reused


def values(record):
    return record.claims[0].checks[0].values


@pytest.mark.forks
def test_only_on_request_and_across_a_changed_margin(folder, first):
    assert counts(run_script(folder)) == (8, 0)
    write(folder / "test_it.py", CLAIM.replace("by=1", "by=40"), PRELUDE)
    again = run_script(folder, reuse=True)
    assert (counts(again), again.claims[0].verdict) == ((0, 8), "refuted")
    assert values(again) == values(first)


@pytest.mark.forks
def test_pytest_reuses_with_and_without_workers(project):
    lay_out(project.path)
    first = project.run("-n", "2")
    for mode in ((), ("-n", "2")):
        run = project.run(*mode, "--claims-reuse")
        assert run.evidence == first.evidence
        assert "0 computed, 0 shared, 8 reused" in run.text


@pytest.mark.parametrize(
    ("name", "content", "recomputed"),
    [
        ("helper.py", "def shift():\n    return 300", 8),
        ("deep.py", "VERSION = 2", 8),
        ("lazy.py", "1", 8),
        ("data.txt", "5", 8),
        ("config.yaml", "5", 8),
        ("override.json", "{}", 8),
        ("images/2.png", "", 8),
        ("folds/5", "other rows", 1),
        ("library-1.dist-info/METADATA", "Name: library\nVersion: 2", 8),
        ("test_it.py", PRELUDE + CLAIM.replace("0 * conf", "0.0 * conf"), 8),
        ("test_it.py", PRELUDE + CLAIM + "def test_another(claim): pass", 0),
        ("unused.py", "1", 0),
        ("deep.py", "# A comment.\n\nVERSION = 1  # Another.", 0),
        ("new.py", "", 0),
        ("notes.txt", "", 0),
    ],
    ids=lambda value: str(value)[:12],
)
@pytest.mark.forks
def test_an_edit_recomputes_what_it_reaches(folder, first, name, content, recomputed):
    write(folder / name, content)
    assert counts(run_script(folder, reuse=True)) == (recomputed, 8 - recomputed)


@pytest.mark.forks
def test_a_variable_that_is_read_and_the_threads_count_too(folder, first, monkeypatch):
    monkeypatch.setenv("UNREAD", "1")
    assert counts(run_script(folder, reuse=True)) == (0, 8)
    monkeypatch.setenv("STYLE", "a secret")
    assert counts(run_script(folder, reuse=True)) == (8, 0)
    assert not any("a secret" in file.read_text() for file in folder.glob(".claims_cache/kept/*/*"))
    assert counts(run_script(folder, reuse=True, threads=2)) == (8, 0)
    assert not list(folder.glob(".claims_cache/runs/*"))


@pytest.mark.forks
def test_what_a_script_may_import_counts_when_the_experiment_runs_one(folder):
    claim = """
        import subprocess

        def experiment(*, seed):
            subprocess.run(["sh", "train.sh"], check=True)
            return normal(seed=seed, mean=20)

        def test_it(claim):
            claim.greater(trial(experiment), 0)
    """
    write(folder / "test_it.py", claim, PRELUDE)
    for name in ("train.sh", "model.py"):
        write(folder / name, "")
    run_script(folder)
    assert counts(run_script(folder, reuse=True)) == (0, 8)
    for name in ("train.sh", "model.py"):
        write(folder / name, "EDITED=1")
        assert counts(run_script(folder, reuse=True)) == (8, 0)


def test_an_edit_that_nothing_watches_is_found_by_the_repeat(folder):
    claim = """
        def experiment(*, seed):
            return normal(seed=seed, mean=globals()["MEAN"])

        def test_it(claim):
            claim.greater(trial(experiment), 0)
    """
    for mean, verdict in ((20, "supported"), (-20, "refuted")):
        write(folder / "test_it.py", claim, f"{PRELUDE}MEAN = {mean}")
        assert run_script(folder, reuse=True).claims[0].verdict == verdict


@pytest.mark.forks
def test_a_module_edited_after_its_import_leaves_nothing_to_reuse(folder):
    lay_out(folder)
    edit = "def test_it(claim):\n    time.sleep(0.02); Path('deep.py').write_text('VERSION = 2')\n"
    write(folder / "test_it.py", CLAIM.replace("def test_it(claim):\n", edit), PRELUDE)
    assert "deep.py changed after the run began" in run_script(folder, reuse=True).run.warnings[0]
    assert not list(folder.glob(".claims_cache/kept/*/*.json"))


def test_a_damaged_trial_is_recomputed(folder, first):
    files = sorted(folder.glob(".claims_cache/kept/*/*.json"))
    files[0].write_text(files[0].read_text()[:20])
    files[1].write_bytes(b"\xff\x00garbage")
    files[2].write_text("[]")
    files[3].write_text(files[3].read_text().replace('"text": "', '"text": "-'))
    files[4].write_text(files[5].read_text())
    again = run_script(folder, reuse=True)
    assert (counts(again), values(again)) == ((5, 3), values(first))
    assert "was damaged" in again.run.warnings[0]


def test_a_trial_that_cannot_be_read_for_a_moment_is_kept(folder, first, monkeypatch):
    def refuse(path):
        if ".claims_cache" in path.parts:
            raise OSError(5, "Input/output error")
        return read_bytes(path)

    read_bytes = Path.read_bytes
    store = Store(folder / ".claims_cache", "run", machine_digest(), True, pytest.fail)
    file = next(folder.glob(".claims_cache/kept/*/*.json"))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", refuse)
        assert store.load(file.stem) is None
    assert store.load(file.stem)


WORKERS = """
    import multiprocessing, pathlib
    POOL = []

    def experiment(*, seed):
        POOL[:] = POOL or [multiprocessing.get_context("%s").Pool(1)]
        POOL[0].apply(pathlib.Path(f"shard{seed // 4}").read_text)
        return normal(seed=seed, mean=20)

    def test_it(claim):
        claim.greater(trial(experiment), 0)
"""


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.forks
def test_a_file_that_only_a_worker_reads_counts(folder, method):
    write(folder / "test_it.py", WORKERS % method, PRELUDE)
    write(folder / "shard0", "")
    for content, expected in (("a", (8, 0)), ("edited", (4, 4))):
        write(folder / "shard1", content)
        assert counts(run_script(folder, reuse=True)) == expected


# Root may write anywhere, so the system's refusals are put in from outside the plugin.
REFUSE = """
import errno, sys

def refuse(event, args):
    writes = event in ("os.mkdir", "os.link") or (event == "open" and args[2] & 3)
    if writes and ".claims_cache" in str(args[0]) and {only!r} in str(args[0]):
        raise OSError(errno.{code}, "{code}")

sys.addaudithook(refuse)
"""


@pytest.mark.parametrize(("code", "only"), [("EROFS", ""), ("ENOSPC", ".tmp")])
def test_a_store_that_cannot_be_written_only_warns(project, code, only):
    lay_out(project.path)
    project.write(REFUSE.format(code=code, only=only), "conftest.py", "")
    run = project.run("-W", "error")
    assert (run.code, run.values("it")) == (0, [20 + normal(seed=seed) for seed in range(8)])
    assert f"can't be written or locked ({code})" in run.text
    assert run.record["run"]["warnings"]


def test_a_file_in_the_place_of_the_store_only_warns(project):
    project.write("", ".claims_cache", "")
    project.write("def test_it(claim):\n    claim.less(trial(normal), 9)")
    run = project.run()
    assert run.code == 0
    assert "may have run twice" in run.text


def test_nothing_is_stored_for_a_seed_that_raised(folder):
    claim = """
        def experiment(*, seed):
            assert seed != 5 or os.path.exists("mended")
            return normal(seed=seed, mean=20)

        def test_it(claim):
            claim.greater(trial(experiment), 0)
    """
    write(folder / "test_it.py", claim, PRELUDE)
    with pytest.raises(AssertionError):
        run_script(folder)
    write(folder / "mended", "")
    assert counts(run_script(folder, reuse=True)) == (3, 5)


def test_the_longest_unused_trials_are_dropped_first(tmp_path):
    (tmp_path / "stamp").mkdir()
    for age in range(5):
        path = tmp_path / "stamp" / f"{age}.json"
        path.write_bytes(bytes(5000))
        os.utime(path, (1000 - age, 1000 - age))
    trim_kept_results(tmp_path, max_bytes=12_000)
    assert sorted(path.stem for path in tmp_path.glob("*/*")) == ["0", "1"]


def test_only_the_latest_machines_trials_are_kept(tmp_path):
    for age in range(MAX_MACHINES + 2):
        (tmp_path / str(age)).mkdir()
        os.utime(tmp_path / str(age), (1000 - age, 1000 - age))
    trim_kept_results(tmp_path)
    assert sorted(int(path.name) for path in tmp_path.iterdir()) == list(range(MAX_MACHINES))


@pytest.mark.forks  # or else its trials would fill the cache of the claim's process
def test_annotated_classes_are_shared_and_reused(project):
    """Python 3.14 keeps annotations in functions, and caches them on the class when asked."""
    program = """
        import dataclasses, functools, typing

        @dataclasses.dataclass(frozen=True)
        class Config:
            mean: float = 9.0
            widths: tuple[int, ...] = (1, 2)

            def shifted(self, by: float) -> "Config":
                return dataclasses.replace(self, mean=self.mean + by)

        class Pair(typing.NamedTuple):
            low: float
            high: float

        class Limits:
            floor: float = 0.5

        @functools.cache
        def scale(pair: Pair) -> float:
            return max(pair.high - pair.low, Limits.floor)

        def train(config: Config, *, seed: int) -> float:
            return normal(seed=seed, mean=config.shifted(1).mean, sd=scale(Pair(0, 1)))

        @pytest.mark.parametrize("bar", [0, 1])
        def test_it(claim, bar):
            claim.greater(trial(train, config=Config()), bar)
            for annotated in (Config, Pair, Limits, train):
                annotated.__annotations__
    """

    def counts():
        trials = project.run("--claims-reuse").trials
        return trials["computed"], trials["shared"], trials["reused"]

    project.write(program)
    assert counts() == (8, 8, 0)
    assert counts()[0] == 0
    project.write(program.replace("self.mean + by", "self.mean - by"))
    assert counts() == (8, 8, 0)


@pytest.mark.parametrize(
    "statement",
    [
        'os.environ.setdefault("STYLE", "plain")',
        'os.environ["STYLE"] = os.getenv("STYLE", "plain")',
    ],
)
@pytest.mark.forks
def test_a_variable_that_is_read_and_then_set_is_an_input(folder, monkeypatch, statement):
    program = f"""
        def experiment(*, seed):
            {statement}
            return normal(seed=seed, mean=20)

        def test_it(claim):
            claim.greater(trial(experiment), 0)
    """
    write(folder / "test_it.py", program, PRELUDE)
    run_script(folder)
    assert counts(run_script(folder, reuse=True)) == (0, 8)
    monkeypatch.setenv("STYLE", "bold")
    assert counts(run_script(folder, reuse=True)) == (8, 0)
