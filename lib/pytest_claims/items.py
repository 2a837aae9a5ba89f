"""What a claim's test item says about it: statement, key, marks, and how to run it again."""

import inspect
import os
import shlex
from typing import Any

import pytest

from pytest_claims.options import Settings


def is_claim(item: pytest.Item) -> bool:
    if item.get_closest_marker("expect_refuted"):
        return True
    if "claim" not in getattr(item, "fixturenames", ()):
        return False
    # A project may have a `claim` of its own, as a fixture or as a parameter.
    fixtures = getattr(item, "_fixtureinfo").name2fixturedefs.get("claim", ())  # noqa: B009
    for fixture in reversed(fixtures):
        if fixture.func.__module__ == "pytest_claims.plugin":
            return True
        if "claim" not in fixture.argnames:
            break
    return False


def mark_text(item: pytest.Item, name: str, keyword: str = "reason") -> str | None:
    """The argument of a mark: None without the mark, empty without the argument."""
    if (mark := item.get_closest_marker(name)) is None:
        return None
    text = mark.args[0] if mark.args else mark.kwargs.get(keyword, "")
    return " ".join(text.split()) if isinstance(text, str) else ""


def _first_paragraph(holder: object) -> str:
    docstring = (holder and holder.__doc__) or ""
    return " ".join(inspect.cleandoc(str(docstring)).split("\n\n")[0].split())


def _names(item: pytest.Item) -> list[str]:
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return [*classes, item.name]


def command(item: pytest.Item, *options: str) -> str:
    """A shell command that runs this claim alone."""
    config = item.config
    words = ["pytest"]
    module = getattr(item, "module", None)
    packages = {argument.partition("::")[0].partition(".")[0] for argument in config.args}
    if config.option.pyargs and module and module.__name__.partition(".")[0] in packages:
        words += ["--pyargs", "::".join([module.__name__, *_names(item)])]
    else:
        path = str(item.path)
        if item.path.is_relative_to(config.rootpath):
            path = os.path.relpath(path, config.invocation_params.dir)
        words.append("::".join([f"./{path}" if path[0] in "-@" else path, *_names(item)]))
    if config.option.inifilename:
        words += ["-c", config.option.inifilename]
    for override in config.option.override_ini or ():
        words += ["-o", override]
    if config.option.importmode != "prepend":
        words.append(f"--import-mode={config.option.importmode}")
    return shlex.join([*words, *options])


def describe(item: pytest.Item, settings: Settings) -> dict[str, Any]:
    """The fields of the claim's entry in the record that are known before it runs."""
    parameters = item.callspec.id if hasattr(item, "callspec") else None
    key = "::".join([item.path.stem, *_names(item)])
    if pinned := mark_text(item, "claim_key", "name"):
        key = f"{pinned}[{parameters}]" if parameters else pinned
    options = [f"--claims-seed={settings.block}"]
    if settings.forced_alpha:
        options.append(f"--claims-alpha={settings.forced_alpha}")
    if settings.forced_max_seeds:
        options.append(f"--claims-max-seeds={settings.forced_max_seeds}")
    return {
        "id": item.nodeid,
        "key": key,
        "statement": _first_paragraph(getattr(item, "function", None))
        or item.name.partition("[")[0],
        "parameters": parameters,
        "section": _first_paragraph(getattr(item, "module", None)) or item.path.stem,
        "marks": sorted({mark.name for mark in item.iter_markers()} - {"parametrize"}),
        "expect_refuted": mark_text(item, "expect_refuted"),
        "command": command(item, *options),
        "verdict": None,
        "outcome": "not run",
    }


def place(item: pytest.Item) -> list[Any]:
    """Sorts claims as they stand in their files, however a plugin has shuffled them."""
    indices = item.callspec.indices if hasattr(item, "callspec") else {}
    return [str(item.path), item.location[1] or 0, list(indices.values()), item.nodeid]
