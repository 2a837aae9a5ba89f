"""Every use of a name that pytest or xdist does not promise to keep, or that some releases lack."""

from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

import pytest

# TOML gives numbers and bools as such, and only from 9.2 may a key take several types.
_INI_TYPE: Any = str | int | float | bool if pytest.version_tuple >= (9, 2) else "string"


def add_key(parser: pytest.Parser, key: str, text: str) -> None:
    parser.addini(key, text, _INI_TYPE, None)


def read_key(config: Any, key: str) -> object:
    try:
        return config.getini(key)
    except TypeError:  # pytest 9.0 and 9.1 refuse a number in [tool.pytest]
        return (vars(config).get("_inicfg") or config.inicfg)[key].value


def fixtures_named(item: Any, name: str) -> list[pytest.FixtureDef[Any]]:
    """Those that the item can see, the nearest first."""
    return list(reversed(item._fixtureinfo.name2fixturedefs.get(name, ())))


def take_unittest_ending(item: Any) -> BaseException | None:
    """A `TestCase` raises nothing: pytest keeps its failure or skip, to report it later."""
    kept = getattr(item, "_excinfo", None)
    return kept.pop(0).value if kept else None


def is_crash(report: pytest.TestReport) -> bool:
    """Whether xdist made this report up for a worker that died."""
    return str(report.when) == "???"


def drop_group_from_id(report: pytest.TestReport, known: Container[str]) -> None:
    """Under `--dist loadgroup`, the report of a crash has "@group" after the test's id."""
    if report.nodeid not in known and (plain := report.nodeid.rpartition("@")[0]) in known:
        report.nodeid = plain


def fail(report: pytest.TestReport) -> None:
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)


def is_xfailed(report: pytest.TestReport) -> bool:
    return hasattr(report, "wasxfail")


def add_section(report: pytest.TestReport, title: str, text: str) -> None:
    """Below the traceback, if the report has one."""
    if add := getattr(report.longrepr, "addsection", None):
        add(title, text)


def distributes(config: pytest.Config) -> bool:
    return config.pluginmanager.has_plugin("dsession")


def add_junit_error(config: pytest.Config, message: str) -> None:
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "LogXML":
            plugin.pytest_internalerror(message)


def worker_input(config: pytest.Config) -> dict[str, Any]:
    """Empty in any process but an xdist worker."""
    return getattr(config, "workerinput", {})


def worker_name(node: Any) -> str:
    return str(node.gateway.id)


def open_channel(node: Any, receive: Callable[[str], None]) -> Any:
    """For a worker to send on at any time. `receive` is called on another thread."""
    channel = node.gateway.newchannel()
    channel.setcallback(receive)
    return channel


def survive_sending_to_the_dead(node: Any) -> None:
    """xdist aborts the run if it sends tests to a worker whose death it has yet to notice.

    A moment later it does notice, reports the crash and hands those tests on.
    """
    send = node.sendcommand

    def send_unless_dead(*args: Any, **kwargs: Any) -> None:
        with suppress(OSError):
            send(*args, **kwargs)

    node.sendcommand = send_unless_dead
