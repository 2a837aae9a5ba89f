"""Every use of a name that pytest or xdist does not promise to keep, or that some releases lack.

If a new release of either breaks the plugin, the repair should lie in this file. A `node` is the
object by which the xdist controller knows one of its workers.
"""

from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

import pytest

# A TOML file gives numbers and bools as such, but only from pytest 9.2 may a key be declared with
# several types. Before that, a key is declared as text.
_KEY_TYPE: Any = str | int | float | bool if pytest.version_tuple >= (9, 2) else "string"


def add_configuration_key(parser: pytest.Parser, key: str, help_text: str) -> None:
    """Declare a configuration key that takes text, a number or a bool, and is None if unset."""
    parser.addini(key, help_text, type=_KEY_TYPE, default=None)


def read_configuration_key(config: Any, key: str) -> object:
    """Return the value of a configuration key: text, a number or a bool, or None if it is unset.

    An ini file always gives text, while TOML has types.
    """
    try:
        return config.getini(key)
    except TypeError:
        # pytest 9.0 and 9.1 refuse a number in [tool.pytest], since the key was declared as text.
        return _value_as_written(config, key)


def _value_as_written(config: Any, key: str) -> object:
    """Return a key's value straight from the configuration file, without pytest's check of type."""
    # Newer releases keep the file's entries in `_inicfg`, and warn if `inicfg` is used. Older ones
    # have only `inicfg`.
    entries = vars(config).get("_inicfg") or config.inicfg
    return entries[key].value


def fixtures_named(item: Any, name: str) -> list[pytest.FixtureDef[Any]]:
    """Return all the fixtures of this name that a test can see, the nearest one first.

    A fixture in the test's own file comes before one in conftest.py, and that before a plugin's.
    The test gets the first. pytest stores them in the opposite order.
    """
    return list(reversed(item._fixtureinfo.name2fixturedefs.get(name, ())))


def pop_unittest_exception(item: Any) -> BaseException | None:
    """Take the failure or the skip of a `unittest.TestCase` away from pytest, and return it.

    Such a test raises nothing: pytest keeps its exception, to report it later.
    """
    exception_infos = getattr(item, "_excinfo", None)
    return exception_infos.pop(0).value if exception_infos else None


def is_crash(report: pytest.TestReport) -> bool:
    """Say whether xdist made this report up for a worker that died."""
    return str(report.when) == "???"


def strip_xdist_group_from_id(report: pytest.TestReport, known_ids: Container[str]) -> None:
    """Change a report's id from "test_a.py::test_it@gpu" to "test_a.py::test_it".

    Under `--dist loadgroup`, xdist adds the name of a test's `xdist_group` to the id in the report
    of a crash. An id may also have an "@" of its own, so it is only changed if that makes it one of
    the `known_ids`.
    """
    id_without_group = report.nodeid.rpartition("@")[0]
    if report.nodeid not in known_ids and id_without_group in known_ids:
        report.nodeid = id_without_group


def force_failure(report: pytest.TestReport) -> None:
    """Turn a report into a plain failure, even if an `xfail` mark has excused it."""
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)


def is_xfailed(report: pytest.TestReport) -> bool:
    """Say whether a report that pytest counts as skipped is really an expected failure."""
    return hasattr(report, "wasxfail")


def add_section(report: pytest.TestReport, title: str, text: str) -> None:
    """Add a titled text below a report's traceback. A report without one stays as it is."""
    add_to_traceback = getattr(report.longrepr, "addsection", None)
    if add_to_traceback:
        add_to_traceback(title, text)


def is_xdist_controller(config: pytest.Config) -> bool:
    """Say whether this process hands its tests to xdist workers."""
    return config.pluginmanager.has_plugin("dsession")


def add_junit_error(config: pytest.Config, message: str) -> None:
    """Add an error that belongs to no test to the JUnit file, if the run writes one."""
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "LogXML":  # pytest's private class that writes that file
            # This hook of the class writes the text of its argument as an error without a test.
            plugin.pytest_internalerror(message)


def worker_input(config: pytest.Config) -> dict[str, Any]:
    """Return what the controller has given this xdist worker, or {} in any other process."""
    return getattr(config, "workerinput", {})


def worker_name(node: Any) -> str:
    """Return the name of an xdist worker, such as "gw0"."""
    return str(node.gateway.id)


def open_channel(node: Any, receive: Callable[[str], None]) -> Any:
    """Open a channel on which an xdist worker can send to the controller at any time.

    `receive` is called with each message, on a thread other than the main one.
    """
    channel = node.gateway.newchannel()
    channel.setcallback(receive)
    return channel


def ignore_errors_in_sending_to(node: Any) -> None:
    """Keep xdist from aborting the run if it sends tests to a worker that has just died.

    A moment later xdist notices the death, reports the crash and hands those tests on.
    """
    send = node.sendcommand

    def send_unless_dead(*args: Any, **kwargs: Any) -> None:
        with suppress(OSError):
            send(*args, **kwargs)

    node.sendcommand = send_unless_dead
