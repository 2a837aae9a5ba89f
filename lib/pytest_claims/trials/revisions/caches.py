"""Guesses whether an untracked file is a cache that the project's own code has filled.

The revision's copy links to the checkout's untracked files, since data is seldom tracked. If one of
them holds what the project's code computed earlier, both sides read that and neither computes it,
so a change to that code goes untested. No trial writes such a file, so watching can't tell it from
data. This guess only ever refuses, and one line of `claims_data` overrules it.
"""

import dis
import inspect
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

from pytest_claims.trials.fingerprints.names import names_used

# The names of functions that save a file, such as `save`, `dump` and `to_csv`.
_SAVING = re.compile(
    r"save(?!fig)\w*|dump|write(_\w+|lines|rows?)?|tofile|to_(csv|parquet|pickle|json|feather|hdf)"
)
# The names of functions with which code finds out whether a file is there.
_LOOKING_FOR_A_FILE = re.compile(
    r"\w*exists|is_?(file|dir)|access|stat|get(mtime|size)|[ir]?glob|(list|iter|scan)dir|suppress"
)
# The folders in which the Hugging Face Hub keeps a download, wherever its cache is put.
_DOWNLOADS = ("models--", "datasets--")


def code_may_use_a_cache(reached: Iterable[Any]) -> bool:
    """Say whether code has both halves of a cache: it saves a file, and looks whether one is there.

    `reached` are the values of the globals that an experiment reaches. A `try` counts as looking,
    since code may open a file and catch the error. Saving alone, as of a checkpoint or a log, is
    no cache: such code never skips work because the file is there.
    """
    codes = _code_of(reached)
    names = _names_used_in(codes)
    saves_a_file = any(_SAVING.fullmatch(name) for name in names)
    return saves_a_file and _may_look_for_a_file(names, codes)


def _may_look_for_a_file(names: set[str], codes: list[CodeType]) -> bool:
    """Say whether code uses a function such as `exists` or `glob`, or has a `try`."""
    if any(_LOOKING_FOR_A_FILE.fullmatch(name) for name in names):
        return True
    return any(_has_a_try(code) for code in codes)


def file_may_be_a_cache(path: PurePath, code_uses_a_cache: bool) -> bool:
    """Say whether the project may have computed this file. `path` is relative to the checkout.

    Any file may be a cache if `code_uses_a_cache`, which is what `code_may_use_a_cache` has said of
    the experiment. Otherwise only a path with the word "cache" is suspected. A download from the
    Hugging Face Hub never is.
    """
    if any(part.startswith(_DOWNLOADS) for part in path.parts):
        return False
    return code_uses_a_cache or "cache" in str(path).lower()


def _code_of(reached: Iterable[Any]) -> list[CodeType]:
    """List the code of each function among these values, and of the methods of each class."""
    values = list(reached)
    classes = [value for value in values if isinstance(value, type)]
    members = [member for class_ in classes for member in vars(class_).values()]
    # `unwrap` leads from a decorator's wrapper to the function that the user wrote.
    functions = [inspect.unwrap(value) for value in values + members if callable(value)]
    return [function.__code__ for function in functions if isinstance(function, FunctionType)]


def _names_used_in(codes: list[CodeType]) -> set[str]:
    """Return the names of all the globals, attributes and modules that this code uses."""
    names: set[str] = set()
    for code in codes:
        names.update(names_used(code).all_names)
    return names


def _has_a_try(code: CodeType) -> bool:
    """Say whether this code, or a function that is defined within it, has a `try`."""
    counts = Counter(instruction.opname for instruction in dis.get_instructions(code))
    # The bytecode has no instruction for `try`. Each `try` and each `with` gets a handler of
    # exceptions, so there is a `try` if there are more handlers than `with` accounts for.
    all_handlers = counts["PUSH_EXC_INFO"]
    handlers_of_with = counts["WITH_EXCEPT_START"]
    if all_handlers > handlers_of_with:
        return True
    return any(_has_a_try(inner) for inner in code.co_consts if isinstance(inner, CodeType))
