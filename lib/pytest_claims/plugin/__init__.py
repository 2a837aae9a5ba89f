"""The pytest plugin: the `claim` fixture, and the hooks that run claims and report on them.

The plugin has two roles. One runs claims, and the other reports on the run. A plain pytest process
has both. Under xdist each worker runs claims and the controller reports, so the roles talk only
through messages. Start with `pytest_configure` below, and then read `running` and `reporting`.

Running claims:

- `collection` finds the claims among the tests, and sends their list to the reporting role.
- `items` reads the marks of a test, and `entries` makes its entry in the record.
- `commands` builds the shell commands that run one claim again.
- `running` opens a `ClaimRun` for each claim, and puts what it found on pytest's test report.
- `section_ends` notes where imports and fixtures end, to tell a patch from an accidental change.

Reporting:

- `reporting` follows the run through pytest's hooks, and notices a run that breaks off.
- `run_keeper` enters each finished claim in the record, and makes pytest's outcomes agree with it.
- `progress`, `terminal` and `junit` write the progress lines, the summary and JUnit's properties.

Both:

- `options` declares the options and reads them into `Settings`.
- `messages` has all that crosses from one role to the other.
- `compat` has every use of a private name of pytest or xdist.

pytest loads this package in every project where it is installed. So this file, and all that it
imports at the top, must import neither numpy nor msgspec. The rest is imported once a claim is
found.
"""

import json
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

import pytest

from pytest_claims.plugin import compat
from pytest_claims.plugin.collection import CollectionHooks
from pytest_claims.plugin.options import add_options, read_settings, restart_for_hash_seed
from pytest_claims.plugin.reporting import ReportingHooks, replace_earlier_report
from pytest_claims.plugin.section_ends import SectionEndHooks
from pytest_claims.settings import Settings

if TYPE_CHECKING:
    from pytest_claims.checks.claim import Claim
    from pytest_claims.plugin.running import RunningHooks

# The lines of `pytest --markers`.
_MARKS = (
    "expect_refuted(reason): this claim is known to be false. It makes one check, and xfails as a "
    "finding if that is refuted. Any other verdict fails it.",
    "headline: list this claim first in the terminal's summary and in the reports.",
    "cites(*phrases): quote the words of the text that this claim tests. With --claims-source, "
    "each phrase must occur there exactly once.",
    "claim_setting(text): say what this claim's verdict rests on, such as the data and the model. "
    "The reports show it beside the claim.",
    "claim_beyond(reason): this claim tests more than the cited text says, so the reports count "
    "it apart.",
    "claim_identity: this claim is true by arithmetic or by construction, so the reports count it "
    "apart from the experiments.",
    "claim_key(name): give this claim a lasting name, so that its history goes on when the test "
    "is renamed or moved.",
    "claim_order(number): set this claim's place in the reports. Lower numbers come first, and "
    "the default is 0.",
    "claim_left_out(reason): do not run this claim, and give the reason in the summary and the "
    "reports.",
)

# Holds the function that gives the `claim` fixture this process's RunningHooks.
_running_hooks_loader_key = pytest.StashKey[Callable[[], "RunningHooks"]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declare the `--claims-*` options and the `claims_*` configuration keys."""
    add_options(parser)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Restart pytest for `--claims-hash-seed`, and report a conftest.py that fails to import.

    A restart must happen before pytest captures the output. That is why this hook comes first.

    If a conftest.py fails to import, pytest calls no later hook, and an earlier run's green report
    would stay in place. So that report is overwritten here, with one that states the failure.
    """
    restart_for_hash_seed(early_config)
    try:
        return (yield)
    except Exception:
        replace_earlier_report(early_config, "A conftest.py could not be imported.")
        raise


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    """Turn xdist off for `--claims-replay`, so that a debugger can reach the trial."""
    has_xdist = hasattr(config.option, "numprocesses")
    if config.option.claims_replay is not None and has_xdist:
        config.option.numprocesses = 0
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    """Declare the marks, and register the hooks for the roles that this process has."""
    for mark in _MARKS:
        config.addinivalue_line("markers", mark)

    settings, send = _connect_to_reporting_role(config)

    # The hooks that run claims are slow to load. So that waits until a claim needs them: when
    # collection finds one, or else when a test asks for the fixture.
    def load_running_hooks() -> "RunningHooks":
        """Return the hooks that run claims, importing and registering them on the first call."""
        return _get_or_register_running_hooks(config, settings, send)

    config.stash[_running_hooks_loader_key] = load_running_hooks  # for the `claim` fixture
    collection_hooks = CollectionHooks(config, settings, send, on_claims_found=load_running_hooks)
    config.pluginmanager.register(collection_hooks, "claims-collection")
    config.pluginmanager.register(SectionEndHooks(), "claims-section-ends")


def _connect_to_reporting_role(
    config: pytest.Config,
) -> tuple[Settings, Callable[[str], None]]:
    """Return the run's settings, and a function that sends a message to the reporting role.

    An xdist worker gets both from the controller. Any other process does its own reporting, so it
    reads the settings and registers the `ReportingHooks` here.
    """
    from_controller = compat.worker_input(config).get("claims")
    if from_controller:
        values_of_settings = json.loads(from_controller["settings"])  # in the order of the fields
        channel_to_controller = from_controller["channel"]
        return Settings._make(values_of_settings), channel_to_controller.send
    settings = read_settings(config, config.option)
    reporting_hooks = ReportingHooks(config, settings)
    config.pluginmanager.register(reporting_hooks, "claims-reporting")
    return settings, reporting_hooks.receive


def _get_or_register_running_hooks(
    config: pytest.Config, settings: Settings, send: Callable[[str], None]
) -> "RunningHooks":
    """Return the hooks that run claims. The first call imports them and registers them.

    Their import brings numpy with it. `send` takes an encoded message to the reporting role.
    """
    from pytest_claims.plugin.running import RunningHooks

    hooks = config.pluginmanager.get_plugin("claims-running")
    if not isinstance(hooks, RunningHooks):
        hooks = RunningHooks(config, settings, send)
        config.pluginmanager.register(hooks, "claims-running")
    return hooks


@pytest.fixture
def claim(request: pytest.FixtureRequest) -> "Claim":
    """Make this test a statistical claim, which passes only if the evidence supports it.

    The first paragraph of the test's docstring is the statement that the reports show. The test
    checks it by calling at least one verb: `claim.greater`, `less`, `equal`, `usually` or
    `reproduces`, or else `measure` or `table`, which only estimate.

    A verb raises `CheckFailed` if its check is refuted or inconclusive, and `ClaimError` if it is
    misused. Catching either does not change the verdict.

    Parameters
    ----------
    request : pytest.FixtureRequest
        The test that asks for the fixture. pytest passes it.

    Returns
    -------
    Claim
        The object whose methods are the verbs.

    Raises
    ------
    ClaimError
        If a phrase of the test's `cites` mark is not in the source text exactly once.

    See Also
    --------
    Session : Makes claims without pytest, in a script or a notebook.

    Examples
    --------
    >>> from pytest_claims import Session, recorded
    >>> def test_accuracy(claim):
    ...     '''The model is right more than 85% of the time.'''
    ...     accuracy = recorded([0.91, 0.93, 0.92, 0.94, 0.90, 0.92])
    ...     check = claim.greater(accuracy, 0.85)
    ...     print(check.verdict)

    pytest passes the fixture to that test. Outside pytest, a `Session` can stand in for it:

    >>> with Session() as session:
    ...     test_accuracy(session.claim(test_accuracy.__doc__))
    supported
    """
    load_running_hooks = request.config.stash[_running_hooks_loader_key]
    return load_running_hooks().open_claim(request.node)
