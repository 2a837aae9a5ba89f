"""The claims' marks, order and default selection. This file ships with them in the wheel."""

from importlib.util import find_spec
from pathlib import Path

import pytest


def pytest_configure(config: pytest.Config) -> None:
    if missing := [name for name in ("torch", "sklearn", "mnist1d") if find_spec(name) is None]:
        raise pytest.UsageError(
            f"The lesson's claims need {', '.join(missing)}: "
            'in a checkout of pytest-claims, run pip install ".[lesson]"'
        )
    config.addinivalue_line("markers", "digits: trains the lesson's 64-1024-1024-10 network")
    config.addinivalue_line("markers", "slow: left out unless -m mentions slow, or it is named")


@pytest.fixture(scope="session", autouse=True)
def loaded_digits() -> None:
    """Each experiment's process is forked from this one, and so finds them in the cache."""
    from trainlab.data import digits

    digits(0)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    # The long claims start first, so that the short ones fill the gaps at the end.
    items.sort(key=lambda item: [not item.get_closest_marker(m) for m in ("digits", "slow")])
    if "slow" in config.option.markexpr:
        return
    named = {argument.rpartition("::")[2].partition("[")[0] for argument in config.args}
    for item in items:
        ours = item.path.parent == Path(__file__).parent
        if ours and item.get_closest_marker("slow") and item.name.partition("[")[0] not in named:
            reason = 'marked slow. Run them with -m "slow or not slow", or make claims-all.'
            item.add_marker(pytest.mark.claim_left_out(reason))
