"""What a claim's test item says about it: statement, key, marks, and how to run it again."""

import ast
import inspect
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_claims.plugin import compat
from pytest_claims.settings import Settings

if TYPE_CHECKING:
    from pytest_claims.record import Citation, ClaimEntry, Omitted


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


def phrases(item: pytest.Item) -> list[object]:
    """All that its `cites` marks were given, whether or not it is text."""
    given = ([*mark.args, *mark.kwargs.values()] for mark in item.iter_markers("cites"))
    return [phrase for arguments in given for phrase in arguments or [None]]


def _citations(item: pytest.Item) -> list["Citation"]:
    from pytest_claims.record import Citation

    texts = (phrase for phrase in phrases(item) if isinstance(phrase, str) and phrase.strip())
    return list(map(Citation, dict.fromkeys(texts)))


def _docstring(item: pytest.Item, holder: str) -> str | None:
    return getattr(item, holder).__doc__ if getattr(item, holder, None) else None


def _first_paragraph(docstring: str | None) -> str:
    return " ".join(inspect.cleandoc(str(docstring or "")).split("\n\n")[0].split())


def _statement(item: pytest.Item) -> tuple[str, bool]:
    """With each {parameter} filled in, and whether that has named all the parameters."""
    written = _first_paragraph(_docstring(item, "function")) or item.name.partition("[")[0]
    parameters, named = item.callspec.params if hasattr(item, "callspec") else {}, set()

    def fill(field: re.Match[str]) -> str:
        try:
            value = parameters[field[1]]
            text = field[0].format(**{field[1]: value})
        except Exception:  # such braces are part of the text, as in a formula
            return field[0]
        named.add(field[1])
        if callable(value) and field[0] == f"{{{field[1]}}}":
            text = getattr(value, "__name__", text)
        return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())

    return re.sub(r"\{(\w+)[^{}]*\}", fill, written), bool(named) and named == parameters.keys()


def _unescaped(parameters: str) -> str:
    r"""pytest writes each letter beyond ASCII in a test's id as an escape, such as \xf6."""
    escape = r"\\\\|\\(?:x[a-f][0-9a-f]|u(?!d[89a-f])[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"
    return re.sub(escape, lambda found: found[0].encode().decode("unicode_escape"), parameters)


def title(claims: list[pytest.Item]) -> str:
    """The docstring of the package that holds them all, if one does."""
    packages = {getattr(getattr(item, "module", None), "__package__", None) for item in claims}
    package = sys.modules.get(packages.pop() or "") if len(packages) == 1 else None
    return _first_paragraph(package.__doc__).removesuffix(".") if package else ""


def omitted(item: pytest.Item, reason: str | None) -> "Omitted":
    from pytest_claims.record import Omitted

    statement, states_parameters = _statement(item)
    if hasattr(item, "callspec") and not states_parameters:
        statement += f" [{_unescaped(item.callspec.id)}]"
    return Omitted(item.nodeid, statement, reason, _citations(item))


def _names(item: pytest.Item) -> list[str]:
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return [*classes, item.name]


def command(item: pytest.Item, settings: Settings, *options: str) -> str:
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
    words += options
    if settings.hash_seed is not None:
        words.append(f"--claims-hash-seed={settings.hash_seed}")
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _repeat_options(config: pytest.Config, settings: Settings) -> Iterator[str]:
    if settings.replay is not None:
        yield f"--claims-replay={settings.replay}"
        return
    yield f"--claims-seed={settings.block}"
    if settings.forced_alpha:
        yield f"--claims-alpha={settings.forced_alpha}"
    if settings.forced_min_seeds:
        yield f"--claims-min-seeds={settings.forced_min_seeds}"
    if settings.forced_max_seeds:
        yield f"--claims-max-seeds={settings.forced_max_seeds}"
    yield from (f"--claims-source={file}" for file in config.option.claims_source or ())
    # Not over the report that its reader has copied the command from.
    folder = Path(settings.report or "", "repeat")
    if folder.is_relative_to(config.rootpath):
        folder = Path(os.path.relpath(folder, config.invocation_params.dir))
    yield f"--claims-report={folder}"


def entry(item: pytest.Item, settings: Settings) -> "ClaimEntry":
    """The claim's entry in the record, as it stands before it runs."""
    from pytest_claims.record import ClaimEntry

    parameters = item.callspec.id if hasattr(item, "callspec") else None
    key = "::".join([item.path.stem, *_names(item)])
    if chosen := mark_text(item, "claim_key", "name"):
        key = f"{chosen}[{parameters}]" if parameters else chosen
    statement, states_parameters = _statement(item)
    return ClaimEntry(
        id=item.nodeid,
        key=key,
        statement=statement,
        states_parameters=states_parameters,
        parameters=parameters and _unescaped(parameters),
        section=_first_paragraph(_docstring(item, "module")) or item.path.stem,
        marks=sorted({mark.name for mark in item.iter_markers()} - {"parametrize"}),
        cites=_citations(item),
        expect_refuted=mark_text(item, "expect_refuted"),
        beyond=mark_text(item, "claim_beyond"),
        setting=mark_text(item, "claim_setting", "text") or None,
        location=f"{item.location[0]}:{(item.location[1] or 0) + 1}",
        command=command(item, settings, *_repeat_options(item.config, settings)),
        verdict=None,
        outcome="not run",
    )


def skipped_entries(file: Path, file_id: str, reason: str) -> list["ClaimEntry"]:
    """The claims of a file that skipped itself as it was imported. Only its text can name them."""
    from pytest_claims.record import ClaimEntry

    def claims_in(body: list[ast.stmt], *outer: str) -> Iterator[tuple[str, ast.FunctionDef]]:
        for node in body:
            if isinstance(node, ast.ClassDef):
                yield from claims_in(node.body, *outer, node.name)
            elif isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                takes = [each.arg for each in [*node.args.args, *node.args.kwonlyargs]]
                if "claim" in takes:
                    yield "::".join([*outer, node.name]), node

    module = ast.parse(file.read_bytes())
    return [
        ClaimEntry(
            id=f"{file_id}::{name}",
            key=f"{file.stem}::{name}",
            statement=_first_paragraph(ast.get_docstring(function)) or function.name,
            section=_first_paragraph(ast.get_docstring(module)) or file.stem,
            verdict=None,
            outcome="skipped",
            message=reason,
        )
        for name, function in claims_in(module.body)
    ]


def place(item: pytest.Item) -> list[Any]:
    """Sorts claims by `claim_order` and then as they stand in their files, however shuffled."""
    indices = item.callspec.indices if hasattr(item, "callspec") else {}
    mark = item.get_closest_marker("claim_order")
    order = [*mark.args, *mark.kwargs.values()] if mark else [0]
    if len(order) != 1 or not isinstance(order[0], int | float):
        raise pytest.UsageError(f"claim_order takes one number, not {order}, on {item.nodeid}")
    return [*order, str(item.path), item.location[1] or 0, list(indices.values()), item.nodeid]
