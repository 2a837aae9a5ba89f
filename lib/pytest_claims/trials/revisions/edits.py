"""Edits that a comparison with a revision would miss, since both sides get today's version.

The revision supplies only the experiment. Its arguments are built here, and the functions given to
`map` and `combine` run here.
"""

import ast
import copy
import enum
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.pickling import parts_of
from pytest_claims.trials.cache.fingerprint import Fingerprint
from pytest_claims.trials.cache.names import Place, look_up
from pytest_claims.trials.cache.project import CannotIdentify, is_test_file, project_modules
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.revisions import git

_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_SETTINGS_SUFFIXES = (".py", ".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".gin", ".env")
_MAX_BYTES, _MAX_PARTS = 2**20, 1000  # of a changed file, and of an experiment's arguments
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


class _File(NamedTuple):
    """A file that differs from the revision's."""

    name: str
    old: str
    new: str
    is_test: bool


class Edits:
    """How the checkout differs from one commit."""

    def __init__(
        self, top: str, commit: str, is_project: Callable[[str], bool], test_patterns: list[str]
    ) -> None:
        self._is_project, self._files = is_project, dict[Path, _File]()
        for name in git.changed_since(top, commit):
            path = Path(top, name)
            with suppress(OSError, ClaimError):  # one of the two has no such file
                if name.endswith(_SETTINGS_SUFFIXES) and path.stat().st_size < _MAX_BYTES:
                    texts = git.text_of(top, commit, name), path.read_text("utf-8", "replace")
                    self._files[path.resolve()] = _File(
                        name, *texts, is_test_file(str(path), test_patterns)
                    )

    def refuse_missed(
        self, experiment: Experiment, functions: Collection[Any], read: Collection[Place]
    ) -> None:
        """`read` are the globals that the experiment reads by itself, each side its own."""
        edited = dict(self._definitions())
        found = [
            *(
                f"The function given to map or combine uses {name}"
                for name in self._used_by(functions, edited)
            ),
            *self._in_arguments(experiment, edited, read),
        ]
        if found:
            raise ClaimError(
                f"{found[0]}, which differs from {experiment.revision}. Both sides would get "
                f"today's, so {experiment.text} would not test that change. Build it inside "
                "the experiment."
            )

    def _definitions(self) -> Iterator[tuple[Place, _File]]:
        for module, path in project_modules().items():
            if file := self._files.get(Path(path).resolve()):
                old, new = _statements(file.old), _statements(file.new)
                for name in old.keys() & new.keys():
                    if list(map(ast.dump, old[name])) != list(map(ast.dump, new[name])):
                        yield (module, name), file

    def _used_by(self, values: Collection[Any], edited: Collection[Place]) -> Iterator[str]:
        found = Fingerprint(self._is_project, exact=False)
        for value in values:
            found.entry(("", ""), value)
        found.follow_globals()
        return _among(found.reached, edited)

    def _in_arguments(
        self, experiment: Experiment, edited: Mapping[Place, _File], read: Collection[Place]
    ) -> Iterator[str]:
        given = [("", experiment.fn), *experiment.kwargs.items()]
        constants = {
            self._digest(value): place
            for place, file in edited.items()
            if not (
                file.is_test or callable(value := look_up(place)) or isinstance(value, bool | None)
            )
            # A plain number that the experiment reads by itself may equal an argument by chance.
            and not (place in read and isinstance(value, int | float | str))
        }
        for name, value in islice(_parts(given), _MAX_PARTS):
            if constants and (place := constants.get(self._digest(value))):
                yield f"The argument {name} is the value of {'.'.join(place)}"
            for built_by in self._constructors(value, edited):
                yield f"The argument {name} is built by {built_by}"
            for file in self._files.values():
                if not file.is_test and _sets_anew(file, name, value):
                    yield f"The argument {name}={value!r} is a setting in {file.name}"

    def _constructors(self, value: Any, edited: Collection[Place]) -> Iterator[str]:
        """An object keeps the state that today's class gave it, and gets the revision's methods."""
        kinds = [kind for kind in type(value).__mro__ if self._is_project(kind.__module__)]
        if not kinds or isinstance(value, enum.Enum):
            return
        for kind in kinds if isinstance(value, tuple) or object.__getstate__(value) else ():
            module, name = kind.__module__, f"{kind.__name__}()"
            if (module, name) in edited:
                yield f"{module}.{name}"
            known = vars(sys.modules[module])
            source = Path(known["__file__"]).read_text("utf-8", "replace")
            nodes = [node for each in _statements(source).get(name, ()) for node in ast.walk(each)]
            words = {n.id if isinstance(n, ast.Name) else getattr(n, "attr", "") for n in nodes}
            holders = [sys.modules[module], *(known[w] for w in words & known.keys())]
            used = {
                (holder.__name__, word): member
                for holder in holders
                if isinstance(holder, ModuleType)
                for word, member in vars(holder).items()
                if word in words and not any(member is kind for kind in kinds)
            }
            yield from _among(used, edited)
            yield from self._used_by(used.values(), edited)

    def _digest(self, value: Any) -> object:
        with suppress(CannotIdentify):
            return Fingerprint(self._is_project, exact=False).entry(("", ""), value)
        return object()


def _among(reached: Mapping[Place, Any], edited: Collection[Place]) -> Iterator[str]:
    """After `from model import RATE`, another module has the same name for the same value."""
    for place in sorted(edited):
        if any(
            name == place[1] and value is look_up(place) for (_, name), value in reached.items()
        ):
            yield ".".join(place)


def _parts(named: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Each value and all that it holds, under its own key or else its container's."""
    for name, value in named:  # grows as their parts turn up
        yield name, value
        if isinstance(value, partial):
            named += [
                ("", value.func),
                *((name, arg) for arg in value.args),
                *value.keywords.items(),
            ]
        elif not isinstance(value, type | ModuleType):
            parts = dict(enumerate(value)) if isinstance(value, tuple) else parts_of(value)
            items = islice(parts.items(), _MAX_PARTS)
            named += [(key if isinstance(key, str) else name, part) for key, part in items]


def _statements(source: str) -> dict[str, list[ast.stmt]]:
    """By name, the top-level statements that define it. "Name()" is a class less its methods."""
    found = defaultdict(list)
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(tree := ast.parse(source)):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
                del node.body[0]
        for statement in tree.body:
            for name in _names_set_by(statement):
                found[name].append(statement)
            if isinstance(statement, ast.ClassDef):
                found[f"{statement.name}()"].append(bare := copy.copy(statement))
                bare.body = [s for s in bare.body if getattr(s, "name", "__new__") in _CONSTRUCTORS]
    return found


def _names_set_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    targets = (n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store))
    return {re.split(r"\W", ast.unparse(target))[0] for target in targets}


def _sets_anew(file: _File, name: str, value: Any) -> bool:
    """Whether a line or a file with this name now has this value, where the revision's did not."""
    if not (name and isinstance(value, int | float | str) and value != ""):
        return False
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)
    is_its_file = word.fullmatch(Path(file.name).stem)
    old, new = (
        {line for line in text.splitlines() if is_its_file or word.search(line)}
        for text in (file.old, file.new)
    )

    def has_value(line: str) -> bool:
        if isinstance(value, str | bool):
            return bool(re.search(rf"(?<!\w){re.escape(str(value))}(?!\w)", line, re.IGNORECASE))
        return value in (float(number.replace("_", "")) for number in _NUMBER.findall(line))

    return any(map(has_value, new - old)) and not all(map(has_value, old - new))
