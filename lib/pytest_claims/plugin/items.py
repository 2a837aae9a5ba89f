"""Reading a collected test, which pytest calls an item: whether it is a claim, and its marks.

This module loads in every project, so it imports nothing heavy.
"""

from typing import NamedTuple

import pytest

from pytest_claims.plugin import compat


def is_claim(item: pytest.Item) -> bool:
    """Say whether a test is a claim, which it is if it uses the plugin's `claim` fixture.

    A test that is marked `expect_refuted` counts too. If it lacks the fixture, it then gets an
    error that says so.
    """
    if item.get_closest_marker("expect_refuted"):
        return True
    if "claim" not in getattr(item, "fixturenames", ()):
        return False
    # A project may use the name `claim` for a parameter, or for a fixture that overrides ours.
    return _reaches_our_fixture(item)


def _reaches_our_fixture(item: pytest.Item) -> bool:
    """Say whether setting up the test's `claim` fixture will run the plugin's own.

    A project can override our fixture with one of the same name. Ours then runs only if the
    override asks for it, as `def claim(claim)` does. There may be several overrides in a chain.
    """
    for fixture in compat.fixtures_named(item, "claim"):  # the one nearest to the test comes first
        is_ours = fixture.func.__module__ == "pytest_claims.plugin"
        if is_ours:
            return True
        asks_for_overridden_fixture = "claim" in fixture.argnames
        if not asks_for_overridden_fixture:
            return False
    return False


def mark_text(item: pytest.Item, mark_name: str, keyword: str = "reason") -> str | None:
    """Return the text that a test's mark was given, by position or as `keyword`, on one line.

    Both `claim_left_out("slow")` and `claim_left_out(reason="slow")` give "slow". A mark with no
    argument, or with one that is no string, gives "". A test without the mark gives None.
    """
    mark = item.get_closest_marker(mark_name)
    if mark is None:
        return None
    text = mark.args[0] if mark.args else mark.kwargs.get(keyword, "")
    return " ".join(text.split()) if isinstance(text, str) else ""


def cited_phrases(item: pytest.Item) -> list[object]:
    """Return the arguments of all the test's `cites` marks, whether or not they are text.

    A mark without arguments gives None, so that it is refused later like any other non-text.
    """
    phrases: list[object] = []
    for mark in item.iter_markers("cites"):
        arguments = [*mark.args, *mark.kwargs.values()]
        phrases += arguments or [None]
    return phrases


def name_in_file(item: pytest.Item) -> str:
    """Return a test's name with those of the classes around it, as in "TestModel::test_it[3]"."""
    class_names = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return "::".join([*class_names, item.name])


def line_number(item: pytest.Item) -> int:
    """Return the line on which a test starts, counting from 1."""
    _file, line_from_zero, _name = item.location
    return (line_from_zero or 0) + 1


class ReportOrder(NamedTuple):
    """A claim's place in the reports, as a key to sort by."""

    claim_order: float  # the number in the test's `claim_order` mark, or 0
    file: str
    line: int
    parameter_indices: list[int]  # where the test's values stand in their `parametrize` lists
    test_id: str


def report_order(item: pytest.Item) -> ReportOrder:
    """Return the key that sorts claims by `claim_order`, and then as they stand in their files.

    The order of collection would not do, since a plugin such as pytest-randomly shuffles it.
    """
    indices = item.callspec.indices if hasattr(item, "callspec") else {}
    return ReportOrder(
        claim_order=_claim_order(item),
        file=str(item.path),
        line=line_number(item),
        parameter_indices=list(indices.values()),
        test_id=item.nodeid,
    )


def _claim_order(item: pytest.Item) -> float:
    """Return the number in a test's `claim_order` mark, or 0 if it has no such mark."""
    mark = item.get_closest_marker("claim_order")
    if mark is None:
        return 0
    arguments = [*mark.args, *mark.kwargs.values()]
    if len(arguments) != 1 or not isinstance(arguments[0], int | float):
        raise pytest.UsageError(
            f"The mark claim_order takes one number, as in claim_order(2), but on {item.nodeid} "
            f"it was given {arguments}."
        )
    return arguments[0]
