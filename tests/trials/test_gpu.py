"""GPUs, with stand-ins: a script for nvidia-smi, and a torch whose card is a file."""

import pytest

from harness import most_at_once, write

pytestmark = pytest.mark.forks

# The card holds one process's cache at a time, as if each trial needed 60% of it.
TORCH = """
import os, types

class OutOfMemoryError(RuntimeError):
    pass

CARD = os.path.join(os.path.dirname(__file__), "card")
holders = set()

def allocate():
    if os.getpid() not in holders:
        try:
            os.mkdir(CARD)
        except FileExistsError:
            raise OutOfMemoryError("CUDA out of memory.") from None
        holders.add(os.getpid())

def empty_cache():
    if os.getpid() in holders:
        holders.remove(os.getpid())
        os.rmdir(CARD)

class Tensor: pass
dtype = device = Tensor
nn = types.SimpleNamespace(Parameter=Tensor)
cuda = types.SimpleNamespace(
    is_initialized=lambda: bool(holders), empty_cache=empty_cache,
    get_rng_state_all=list, set_rng_state_all=list,
)
backends = types.SimpleNamespace(cuda=types.SimpleNamespace(is_built=lambda: True))
def get_rng_state(): return types.SimpleNamespace(numpy=lambda: memoryview(b""))
def get_default_dtype(): return "float32"
def empty(size): return types.SimpleNamespace(device="cpu")
def are_deterministic_algorithms_enabled(): return False
def is_grad_enabled(): return True
def get_float32_matmul_precision(): return "highest"
def ignore(*given): pass
set_rng_state = get_num_threads = set_num_threads = manual_seed = ignore
set_grad_enabled = set_float32_matmul_precision = ignore
"""
CLAIMS = """
import torch

def train(*, seed, mean):
    began = time.time()
    torch.allocate()
    time.sleep(0.05)
    log_call(began, time.time())
    return normal(seed=seed, mean=mean)

@pytest.mark.parametrize("mean", [9, 10, 11])
def test_it(claim, mean):
    claim.greater(trial(train, mean=mean), 0)
"""


def with_a_card(project, monkeypatch, tmp_path):
    write(tmp_path / "site-packages/torch/__init__.py", TORCH)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"), prepend=":")
    project.write(CLAIMS)


def test_the_cache_is_released_for_the_repeat(project, monkeypatch, tmp_path):
    with_a_card(project, monkeypatch, tmp_path)
    run = project.run("-k", "9", "-o", "claims_verify=strict")
    assert run.verdicts == {"it[9]": "supported"}, run.output


def test_workers_that_run_out_of_memory_are_told_of_the_setting(project, monkeypatch, tmp_path):
    with_a_card(project, monkeypatch, tmp_path)
    run = project.run("-n", "2", "--claims-one-at-a-time", "-o", "claims_verify=strict")
    assert (run.code, most_at_once(project.calls())) == (0, 1), run.output
    (tmp_path / "site-packages/torch/card").mkdir()
    assert "run with --claims-one-at-a-time" in project.run("-k", "9").text


KEEPS_ITS_MEMORY = """
import fcntl

held = []

def train(*, seed, mean):
    if not held:  # as in TensorFlow, only the end of the process frees the card
        held.append(os.open("card.lock", os.O_CREAT))
        fcntl.flock(held[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
    return normal(seed=[seed, mean], mean=mean)

@pytest.mark.parametrize("mean", [9, 10])
def test_it(claim, mean):
    claim.greater(trial(train, mean=mean), trial(train, mean=0), seeds=3, alpha=0.05)
"""


def test_one_at_a_time_ends_an_idle_process_before_another_runs(project, mode):
    project.write(KEEPS_ITS_MEMORY)
    run = project.run(*mode, "--claims-one-at-a-time")
    assert run.verdicts == {"it[9]": "supported", "it[10]": "supported"}, run.output


def test_the_record_names_the_card_and_another_ends_reuse(project, monkeypatch, tmp_path):
    project.write(CLAIMS.replace("import torch", "").replace("torch.allocate()", ""))
    script = write(tmp_path / "nvidia-smi", "#!/bin/sh\nprintf 'H100, 580.1\\nH200, 580.1\\n'")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    found = []
    for visible in "001":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        run = project.run("-k", "9", "--claims-reuse")
        found.append((*run.record["run"]["environment"]["gpus"], bool(run.trials["reused"])))
    first, second = "H100, driver 580.1", "H200, driver 580.1"
    assert found == [(first, False), (first, True), (second, False)]
    assert second in (project.path / "claims-report/report.html").read_text()
