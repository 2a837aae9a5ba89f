"""Finds edited code that has to be the same on both sides of a gate.

The functions given to `map` and `combine` run in the claim's process, so both sides get today's. A
change to one of them would go untested. Only the definitions that such a function reaches are
compared, and by their syntax, so that comments, docstrings and unrelated edits don't count.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.fingerprints.fingerprint import find_all_reached_by
from pytest_claims.trials.fingerprints.names import GlobalName, look_up_global
from pytest_claims.trials.fingerprints.project import project_modules
from pytest_claims.trials.revisions import git


class Edits:
    """Finds the project's functions, classes and constants that were edited since one commit.

    Only definitions at the top level of loaded modules are compared.
    """

    def __init__(self, commit: git.Commit, is_project: Callable[[str], bool]) -> None:
        """`is_project` takes a module's name, and says whether the module is the project's."""
        self._commit = commit
        self._is_project = is_project

    def first_used_by(self, functions: Collection[Any]) -> str | None:
        """Name an edited definition that these functions reach, or return None if there is none.

        The name is dotted, as in "model.RATE". Of several, the first in the alphabet is returned.
        """
        if not functions:
            return None
        reached_globals = find_all_reached_by(functions, self._is_project).global_values
        for module, name in self._edited:
            if _is_reached((module, name), reached_globals):
                return f"{module}.{name}"
        return None

    @cached_property
    def _edited(self) -> list[GlobalName]:
        """The globals that both the commit and the checkout define, but with other code."""
        changed_files = self._changed_files()
        edited = []
        for module, file in project_modules().items():
            path = Path(file).resolve()
            if path in changed_files:
                for name in self._names_edited_in(path, path_from_top=changed_files[path]):
                    edited.append((module, name))
        return sorted(edited)

    def _changed_files(self) -> dict[Path, str]:
        """Map the full path of each changed file to its path from the checkout's top folder.

        An example is {Path("/home/ann/lab/src/net.py"): "src/net.py"}. git needs the short form.
        """
        top = self._commit.top
        return {Path(top, name).resolve(): name for name in git.changed_files(self._commit)}

    def _names_edited_in(self, path: Path, path_from_top: str) -> list[str]:
        """List the names that one file defines with other code today than in the commit."""
        try:
            old = _definitions(git.file_text(self._commit, path_from_top))
            new = _definitions(path.read_text("utf-8", "replace"))
        except (ClaimError, OSError, SyntaxError, ValueError):
            return []  # one of the two has no such file, or it is not Python
        return [name for name in old.keys() & new.keys() if old[name] != new[name]]


def _is_reached(definition: GlobalName, reached_globals: dict[GlobalName, Any]) -> bool:
    """Say whether code reaches a definition, in its own module or through an import of its name.

    After `from model import RATE` in `main`, the code reaches `main.RATE` and not `model.RATE`. So
    a reached global of any module counts, if it has the definition's name and holds the very same
    object.
    """
    _, defined_name = definition
    defined_value = look_up_global(definition)
    return any(
        name == defined_name and value is defined_value
        for (_, name), value in reached_globals.items()
    )


def _definitions(source: str) -> dict[str, list[str]]:
    """Map each top-level name of a module's source to the statements that define or change it.

    `A = {}` followed by `A["x"] = 1` gives two statements for "A". Each is the text of its syntax
    tree, from `ast.dump`, which has no comments or layout.
    """
    tree = ast.parse(source)
    _remove_docstrings(tree)  # a docstring changes no result
    definitions = defaultdict(list)
    for statement in tree.body:
        for name in _names_set_by(statement):
            definitions[name].append(ast.dump(statement))
    return definitions


def _remove_docstrings(tree: ast.Module) -> None:
    """Remove the docstring of each function and class in a syntax tree."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            del node.body[0]


def _names_set_by(statement: ast.stmt) -> set[str]:
    """Return the names that a statement defines or assigns to. `CONFIG["a"] = 1` sets CONFIG.

    This does not cover imports, or a `def` or a `class` that is nested, as under an `if`.
    """
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        # Python marks each target of an assignment with the context `Store`.
        is_assigned_to = isinstance(getattr(node, "ctx", None), ast.Store)
        if is_assigned_to:
            names.add(_leading_name(node))
    return names


def _leading_name(target: ast.AST) -> str:
    """Return the name that an assignment's target begins with: "CONFIG" for `CONFIG["a"]`.

    The target `(a, b)` begins with a bracket, and gives "". That does no harm, since
    `_names_set_by` also visits `a` and `b` by themselves.
    """
    source = ast.unparse(target)
    leading_name, *_ = re.split(r"\W", source)  # `\W` is any character that a name can't have
    return leading_name
