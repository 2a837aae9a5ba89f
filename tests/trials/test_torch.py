"""Any experiment runs, with its process put back afterwards."""

import dataclasses
import enum
import functools
import multiprocessing
import os
import pathlib

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info, threadpool_limits

from experiments import normal
from pytest_claims import Session, trial
from pytest_claims.trials.backends.fork import safety

pytestmark = pytest.mark.forks

torch = pytest.importorskip("torch")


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
    "estimator": trial(takes, thing=Ridge(random_state=np.random.RandomState(0))),
    "module": trial(takes, thing=torch.nn.Linear(2, 2)),
}


@pytest.mark.parametrize("kind", SHARED | UNSHARED)
def test_any_experiment_runs_and_the_record_says_which_are_unshared(claim, kind):
    check = claim.greater((SHARED | UNSHARED)[kind], 0)
    assert check.verdict == "supported"
    assert bool(check.experiments[0].unshared) == (kind in UNSHARED)


def test_sharing_changes_no_value(claim):
    assert claim.greater(SHARED["enum"], 0).values == claim.greater(UNSHARED["estimator"], 0).values


def threads(seed=None):
    return max(torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info()))


def test_threads_and_generators_are_put_back(claim, request):
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)

    def state():
        generators = torch.get_rng_state().tolist(), str(np.random.get_state())
        return threads(), generators, dict(os.environ)

    before = state()
    for limited in (trial(threads), trial(threads).local()):
        assert claim.measure(limited, seeds=2).values == [1, 1]
    assert state() == before


def precision(*, seed, wanted=None):
    if wanted:
        torch.backends.fp32_precision = wanted
    flags = torch.backends.cudnn.conv, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
    return sum(each.fp32_precision == "ieee" for each in flags) + normal(seed=seed, sd=0.01)


def test_torchs_newer_precision_flag_inside_and_outside_the_experiment(session, monkeypatch):
    inside = session.claim("Inside.").equal(trial(precision, wanted="ieee"), 3, within=0.1)
    monkeypatch.setattr(torch.backends, "fp32_precision", "ieee")
    outside = session.claim("Outside.").equal(trial(precision), 3, within=0.1)
    assert [(c.verdict, c.verified) for c in (inside, outside)] == [("supported", True)] * 2


def meddles(*, seed):
    torch.set_default_dtype(torch.float64)
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.set_grad_enabled(False)
    torch.set_default_device("meta")
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    if seed % 2 and hasattr(torch.backends, "fp32_precision"):
        torch.backends.fp32_precision = "tf32"
    sklearn.set_config(assume_finite=True)
    os.environ["MEDDLED"] = os.environ.pop("HOME")
    np.seterr(all="raise")
    os.chdir("..")
    return normal(seed=seed, mean=9)


def test_process_wide_settings_are_put_back(claim):
    def state():
        x = torch.ones(1, requires_grad=True) * 2
        determinism = torch.are_deterministic_algorithms_enabled()
        cudnn = torch.backends.cudnn
        flags = torch.get_float32_matmul_precision(), cudnn.benchmark, cudnn.allow_tf32
        others = np.geterr(), sklearn.get_config(), os.getcwd()
        variables = os.environ.get("MEDDLED"), os.environ.get("HOME")
        return x.dtype, x.device, x.requires_grad, determinism, flags, others, variables

    before = state()
    assert claim.greater(trial(meddles), 0).verified
    assert claim.greater(trial(meddles).local(), 0).verdict == "supported"
    assert state() == before


def test_every_accelerator_is_seeded(claim, monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.xpu, "manual_seed_all", seeds.append)
    assert claim.measure(trial(lambda seed: seeds[-1]), seeds=3).values == [0, 1, 2]


def multiplies(*, seed):
    is_fork = multiprocessing.parent_process() is not None
    return (
        is_fork + (torch.ones(300, 300) @ torch.ones(300, 300)).exp().isinf().float().mean() * seed
    )


def test_torch_is_forked_after_it_has_run_on_two_threads(folder):
    torch.get_num_threads()  # the first call sets OpenMP's number
    # Not torch.set_num_threads, which may start a second pool that can't be ended.
    with threadpool_limits(2):
        multiplies(seed=0)
    assert safety.has_native_threads()
    with Session(seed=0, threads=2) as session:
        assert session.claim("Any.").measure(trial(multiplies), seeds=2).values == [1, 2]


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, row):
        return 9 + torch.randn(())


def loads_in_a_worker(*, seed):
    return next(iter(torch.utils.data.DataLoader(Rows(), 4, shuffle=True, num_workers=1))).mean()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_data_loaders_worker_is_verified(claim):
    assert claim.greater(trial(loads_in_a_worker), 0, seeds=4).verified


def test_torch_is_seeded_and_limited_when_the_experiment_imports_it(project):
    project.write("""
        def late(*, seed):
            import torch
            expected = torch.rand(1, generator=torch.Generator().manual_seed(seed))
            return bool(torch.rand(1) == expected) and torch.get_num_threads() == 3

        def test_it(claim):
            claim.usually(trial(late), share=0.5)
    """)
    assert project.run("-o", "claims_threads=3").values("it") == [1] * 11


def last_digit(*, seed, up, kind):
    """The same number on both sides, but for one unit of its type's last place."""
    x = torch.tensor(np.random.default_rng(seed).uniform(0.5, 1), dtype=getattr(torch, kind))
    return torch.nextafter(x, x + 1) if up and seed % 4 else x


def as_item(*, seed, up):
    return last_digit(seed=seed, up=up, kind="float32").item()


@pytest.mark.parametrize("kind", ["float64", "float32", "float16", "bfloat16", None])
def test_rounding_is_no_effect(claim, kind):
    a, b = (trial(last_digit, up=up, kind=kind) if kind else trial(as_item, up=up) for up in (1, 0))
    a, b = (side.local() for side in (a, b))
    for condition in (a > b, b < a, a != b, ~(a <= b), a - b > 0, (a / b).log() > 0):
        assert claim.usually(condition, share=0.5).verdict == "refuted", condition
    for sides in ((a, b), (a - b, 0), (1000 * (a - b), 0), ((a / b).log(), 0)):
        assert claim.greater(*sides, max_seeds=20).verdict == "inconclusive", sides
