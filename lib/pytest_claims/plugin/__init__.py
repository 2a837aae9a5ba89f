"""The pytest plugin. It loads in every project, so it imports nothing heavy."""

import json
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

import pytest

from pytest_claims.plugin import compat
from pytest_claims.plugin.collection import Collection
from pytest_claims.plugin.controller import Controller, void_earlier_report
from pytest_claims.plugin.options import add_options, read_settings, restart_for_hash_seed
from pytest_claims.plugin.stretch_ends import StretchEnds
from pytest_claims.settings import Settings

if TYPE_CHECKING:
    from pytest_claims.checks.claim import Claim
    from pytest_claims.plugin.worker import Worker

_MARKS = (
    "expect_refuted(reason): the claim's one check is known to be refuted, and is a finding",
    "claim_key(name): the name that follows this claim through a history",
    "headline: a main claim, which leads every view",
    "claim_beyond(reason): the claim goes beyond what the audited source says",
    "claim_setting(text): what the verdict rests on, such as the data and the model",
    "cites(*phrases): the words of the source text that this claim checks",
    "claim_identity: the claim is arithmetic or true by construction, and is counted apart",
    "claim_order(number): reports list lower numbers first; the default is 0",
    "claim_left_out(reason): deselect this claim, and say why in the summary",
)

_worker_key = pytest.StashKey[Callable[[], "Worker"]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


@pytest.hookimpl(wrapper=True, tryfirst=True)  # before the output is captured
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    restart_for_hash_seed(early_config)
    try:
        return (yield)
    except Exception:
        void_earlier_report(early_config, "A conftest.py could not be imported.")
        raise


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    if config.option.claims_replay is not None and hasattr(config.option, "numprocesses"):
        config.option.numprocesses = 0
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    for mark in _MARKS:
        config.addinivalue_line("markers", mark)

    if given := compat.worker_input(config).get("claims"):
        settings, send = Settings(*json.loads(given["settings"])), given["channel"].send
    else:
        settings = read_settings(config, config.option)
        controller = Controller(config, settings)
        config.pluginmanager.register(controller, "claims-controller")
        send = controller.receive

    def worker() -> "Worker":
        from pytest_claims.plugin.worker import Worker

        if not isinstance(found := config.pluginmanager.get_plugin("claims-worker"), Worker):
            config.pluginmanager.register(found := Worker(config, settings, send), "claims-worker")
        return found

    config.stash[_worker_key] = worker
    config.pluginmanager.register(Collection(config, settings, send, worker), "claims-collection")
    config.pluginmanager.register(StretchEnds(), "claims-stretch-ends")


@pytest.fixture
def claim(request: pytest.FixtureRequest) -> "Claim":
    """Makes the test a claim: `claim.greater`, `less`, `equal`, `usually`, `measure`, ..."""
    return request.config.stash[_worker_key]().open_claim(request.node)
