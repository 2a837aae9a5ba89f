"""Trials are shared where that is certain, and give the same values however a run is made."""

import pytest

SUITE = """
import random

def logged(*, seed, mean=2.0):
    log_call(seed, mean)
    time.sleep(0.002)
    return normal(seed=seed, mean=mean)

def from_globals(*, seed):
    return np.random.normal(2) + random.random()

def test_one(claim):
    claim.greater(trial(logged), 0)

def test_two(claim):
    claim.greater(trial(logged, mean=2.0), -1)

def test_false(claim):
    claim.less(trial(logged), 0)

def test_globals(claim):
    claim.greater(trial(from_globals), 0)

def test_globals_unshared(claim):
    claim.greater(trial(lambda seed: from_globals(seed=seed)), 0)
"""


@pytest.fixture
def plain(project, runs):
    project.write(SUITE)
    if "plain" not in runs:
        runs["plain"] = project.run()
        (project.path / "calls.log").unlink()
    return runs["plain"]


def test_a_trial_that_two_claims_want_runs_once(project, plain, mode):
    run = project.run(*mode)
    needed = max(len(run.values(name)) for name in ("one", "two", "false"))
    assert len(project.calls()) == len(set(project.calls())) >= needed
    assert run.evidence == plain.evidence
    assert all(run.trials[count] == plain.trials[count] for count in ("computed", "shared"))
    assert run.trials["computed"] + run.trials["shared"] == sum(
        map(len, map(run.values, run.claims))
    )
    assert run.trials["shared"] >= 16
    assert run.values("globals") == run.values("globals_unshared")


def test_selecting_a_claim_changes_nothing(project, plain):
    run = project.run("-k", "two or unshared")
    assert run.evidence == {name: plain.evidence[name] for name in ("two", "globals_unshared")}


@pytest.mark.parametrize(
    "options",
    [
        "-p no:cacheprovider -W error --import-mode=importlib",
        "-n 2 -p no:cacheprovider -W error --import-mode=importlib",
        "-n 2 --dist worksteal --cache-clear",
        "-n 2 --dist loadgroup",
    ],
)
def test_other_plugins_and_modes_change_nothing(project, plain, options):
    assert list(project.run(*options.split()).evidence.items()) == list(plain.evidence.items())


@pytest.mark.parametrize("options", ["-p no:xdist --cov=.", "-n 2 --cov=."])
def test_with_every_installed_plugin(project, plain, monkeypatch, options):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_claims.plugin")
    run = project.run(*options.split())
    assert "Using --randomly-seed" in run.text
    assert list(run.evidence.items()) == list(plain.evidence.items())


def test_a_huge_block_gives_seeds_that_numpy_takes(project, mode):
    project.write("""
        def legacy(*, seed):
            np.random.seed(seed)
            return np.random.normal(5)

        def test_it(claim):
            claim.greater(trial(legacy), 0)
    """)
    run = project.run(*mode, "--claims-seed=1099511627776")
    assert (run.code, run.record["run"]["seed"]) == (0, 2**40)
    assert run.claims["it"]["checks"][0]["seeds"][0] != 0


def test_what_a_fixture_changes_tells_two_calls_apart(project, mode):
    project.write("SHIFT = 0\nclass Model:\n    shift = 0\ndef get(): return 0", "helper.py", "")
    project.write("SHIFT = 0", "lazy.py", "")
    project.write("""
        import helper
        SHIFT, TABLE = 0, {"shift": 0}

        def experiment(*, seed):
            import lazy
            outside = float(os.environ.get("SHIFT", 0)) + 10 * (np.sign(0) != 0)
            inside = SHIFT + TABLE["shift"] + helper.SHIFT + helper.Model().shift + helper.get()
            return normal(seed=seed) + inside + outside + lazy.SHIFT + 10 * os.path.exists("here")

        def moved(patch, folder):
            (folder / "here").touch()
            patch.chdir(folder)

        @pytest.mark.parametrize("change", [
            lambda patch, _: patch.setitem(globals(), "SHIFT", 10),
            lambda patch, _: patch.setitem(TABLE, "shift", 10),
            lambda patch, _: patch.setattr(helper, "SHIFT", 10),
            lambda patch, _: patch.setattr(helper.Model, "shift", 10),
            lambda patch, _: patch.setattr(helper, "get", lambda: 10),
            lambda patch, _: patch.setattr("lazy.SHIFT", 10),
            lambda patch, _: patch.setattr(np, "sign", lambda x: 1),
            lambda patch, _: patch.setenv("SHIFT", "10"),
            moved,
        ])
        def test_it(claim, monkeypatch, tmp_path, change):
            claim.less(trial(experiment), 5)
            change(monkeypatch, tmp_path)
            claim.greater(trial(experiment), 5)
    """)
    run = project.run(*mode)
    assert (run.code, run.trials["unshared"]) == (0, 0)
    assert run.trials["shared"] >= 8 * 8


def test_a_patch_is_seen_in_the_installed_copy_of_the_project(project):
    source = "SHIFT = 0\ndef experiment(*, seed):\n    return SHIFT + seed % 2"
    for folder in ("src", "site-packages"):
        project.write(source, f"{folder}/ours/__init__.py", prelude="")
    project.write("""
        import ours

        def test_it(claim, monkeypatch):
            claim.less(trial(ours.experiment), 5)
            monkeypatch.setattr(ours, "SHIFT", 10)
            claim.greater(trial(ours.experiment), 5)
    """)
    assert project.run("-o", "pythonpath=site-packages").code == 0


def test_a_cache_that_a_trial_fills_does_not_end_the_sharing(project):
    project.write("""
        CACHE = {}

        def experiment(*, seed):
            log_call(seed)
            os.environ["SET_BY_A_LIBRARY"] = "1"
            return CACHE.setdefault("data", 50) + normal(seed=seed)

        @pytest.mark.parametrize("again", range(3))
        def test_it(claim, again):
            claim.greater(trial(experiment), 0)
    """)
    assert project.run().code == 0
    assert len(project.calls()) == 8


def test_changes_in_place_reach_no_other_seed_or_claim(project, mode):
    project.write("""
        import threading

        def grows(*, seed, items, lock=None):
            items.append(seed)
            return {"length": np.array([len(items)])}

        def spoil(result):
            result["length"] += 100
            return result["length"][0]

        def test_map(claim):
            q = trial(grows, items=[])
            claim.usually((q.map(spoil) == 101) & (q["length"][0] == 1), share=0.5)

        def test_afterwards(claim):
            items = []
            q = trial(grows, items=items)
            items.append("too late")
            claim.usually(q["length"][0] == 1, share=0.5)

        def test_uncopyable(claim):
            q = trial(grows, items=[], lock=threading.Lock())
            claim.usually(q["length"][0] == 1, share=0.5)
    """)
    run = project.run(*mode)
    assert run.code == 0
    assert "lock can't be copied" in run.text


ANY_EXPERIMENT = """
import dataclasses, enum, functools, pathlib
import torch
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info

@dataclasses.dataclass(frozen=True)
class Config:
    mean: float = 5
    def run(self, seed):
        return normal(seed=seed, mean=self.mean)

class Trainer:
    def __call__(self, seed):
        return normal(seed=seed, mean=5)

Kind = enum.Enum("Kind", "A B")

def takes(*, seed, thing):
    return (5 + torch.randn(1, requires_grad=True))[0]

def closure(mean):
    def run(seed):
        return normal(seed=seed, mean=mean)
    return run

SHARED = {
    "partial": trial(functools.partial(normal, mean=5)),
    "method": trial(Config().run),
    "dataclass": trial(takes, thing=Config()),
    "enum": trial(takes, thing=Kind.A),
    "class": trial(takes, thing=torch.nn.ReLU),
    "function": trial(takes, thing=torch.tanh),
    "array": trial(takes, thing=np.eye(3)),
    "tensor": trial(takes, thing=torch.eye(3)),
    "path": trial(takes, thing=pathlib.Path(__file__)),
}
UNSHARED = {
    "lambda": trial(lambda seed: normal(seed=seed, mean=5)),
    "closure": trial(closure(5)),
    "object": trial(Trainer()),
    "estimator": trial(takes, thing=Ridge()),
    "module": trial(takes, thing=torch.nn.Linear(2, 2)),
}

@pytest.mark.parametrize("kind", SHARED)
def test_shared(claim, kind):
    claim.greater(SHARED[kind], 0)

@pytest.mark.parametrize("kind", UNSHARED)
def test_unshared(claim, kind):
    claim.greater(UNSHARED[kind], 0)

def threads(seed=None):
    return max(torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info()))

def test_shared_and_put_back(claim):
    torch.set_num_threads(3)
    def state():
        generators = torch.get_rng_state().tolist(), str(np.random.get_state())
        return threads(), generators, dict(os.environ)
    before = state()
    claim.usually(trial(threads) == 1, share=0.5)
    assert state() == before
"""


def test_any_experiment_runs_and_the_record_says_which_are_unshared(project, mode):
    project.write(ANY_EXPERIMENT)
    run = project.run(*mode)
    assert run.code == 0
    for name, claim in run.claims.items():
        assert bool(claim["checks"][0]["experiments"][0]["unshared"]) == name.startswith("unshared")
    assert run.values("shared[enum]") == run.values("unshared[estimator]")


def test_torch_is_seeded_and_limited_when_the_experiment_imports_it(project):
    project.write(
        """
        def late(*, seed):
            import torch
            expected = torch.rand(1, generator=torch.Generator().manual_seed(seed))
            return bool(torch.rand(1) == expected) and torch.get_num_threads() == 3

        def test_it(claim):
            claim.usually(trial(late), share=0.5)
        """,
    )
    assert project.run("-o", "claims_threads=3").values("it") == [1] * 11
