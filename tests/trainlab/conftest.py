import pytest
import torch
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """These networks are too small to gain from more, and other workers need the cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield
    torch.set_num_threads(before)


@pytest.fixture
def spy(monkeypatch):
    """Watches a module's function. Each call is kept as (arguments, keywords, result)."""

    def watch(module, name, stand_in=None):
        real, calls = stand_in or getattr(module, name), []

        def watched(*arguments, **keywords):
            calls.append((arguments, keywords, real(*arguments, **keywords)))
            return calls[-1][2]

        monkeypatch.setattr(module, name, watched)
        return calls

    return watch


@pytest.fixture
def untrained(spy):
    """Replaces a module's `fit` with one that trains nothing, and lists what it was given."""
    return lambda module: spy(module, "fit", lambda network, optimiser, batches: list(batches))
