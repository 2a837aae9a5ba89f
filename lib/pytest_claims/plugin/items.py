"""What a claim's test item says about it: statement, key, marks, and how to run it again."""

import ast
import inspect
import os
import shlex
import textwrap
from typing import TYPE_CHECKING, Any

import pytest

from pytest_claims.plugin import compat
from pytest_claims.settings import Settings

if TYPE_CHECKING:
    from pytest_claims.record import ClaimEntry


def is_claim(item: pytest.Item) -> bool:
    if item.get_closest_marker("expect_refuted"):
        return True
    if "claim" not in getattr(item, "fixturenames", ()):
        return False
    # A project may have a `claim` of its own, as a fixture or as a parameter.
    for fixture in compat.fixtures_named(item, "claim"):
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


def entry(item: pytest.Item, settings: Settings) -> "ClaimEntry":
    """The claim's entry in the record, as it stands before it runs."""
    from pytest_claims.record import ClaimEntry

    parameters = item.callspec.id if hasattr(item, "callspec") else None
    key = "::".join([item.path.stem, *_names(item)])
    if chosen := mark_text(item, "claim_key", "name"):
        key = f"{chosen}[{parameters}]" if parameters else chosen
    options = [f"--claims-seed={settings.seed}"]
    if settings.forced_alpha:
        options.append(f"--claims-alpha={settings.forced_alpha}")
    if settings.forced_max_seeds:
        options.append(f"--claims-max-seeds={settings.forced_max_seeds}")
    return ClaimEntry(
        id=item.nodeid,
        key=key,
        statement=_first_paragraph(getattr(item, "function", None)) or item.name.partition("[")[0],
        parameters=parameters,
        section=_first_paragraph(getattr(item, "module", None)) or item.path.stem,
        marks=sorted({mark.name for mark in item.iter_markers()} - {"parametrize"}),
        expect_refuted=mark_text(item, "expect_refuted"),
        command=command(item, *options),
        verdict=None,
        outcome="not run",
    )


def place(item: pytest.Item) -> list[Any]:
    """Sorts claims as they stand in their files, however a plugin has shuffled them."""
    indices = item.callspec.indices if hasattr(item, "callspec") else {}
    return [str(item.path), item.location[1] or 0, list(indices.values()), item.nodeid]


def shows_several_checks(item: Any) -> bool:
    """Whether the source shows a second check, which a refuted first one keeps from running."""
    try:
        source = textwrap.dedent(inspect.getsource(item.function))
        return _count_checks(getattr(ast.parse(source).body[0], "body", [])) > 1
    except (AttributeError, OSError, TypeError, SyntaxError):
        return False


def _count_checks(statements: list[ast.stmt]) -> int:
    count = 0
    for statement in statements:
        match getattr(statement, "value", statement):
            case ast.Call(func=ast.Attribute(value=ast.Name(id="claim"), attr=verb)):
                count += verb != "figure"
            case ast.For(body=body) | ast.While(body=body):
                count += 2 * _count_checks(body)
    return count
