"""`command`: a script as an experiment."""

import inspect
import json
import os
import shlex
import string
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from pathlib import Path
from typing import IO, Any

from pytest_claims.errors import ClaimError
from pytest_claims.trials.experiments.batches import fields_of
from pytest_claims.trials.experiments.experiment import Launcher
from pytest_claims.trials.fingerprints.project import callers_folder
from pytest_claims.trials.system.process_group import run_in_group
from pytest_claims.trials.system.temporary import trial_folder, using_the_disk

_SHELL_WORDS = {"|", "||", "&", "&&", ";", ">", ">>", "<", "2>", "2>&1"}
_MAX_BYTES = 64 * 2**20  # of a result, and of the output that is searched for one
_LINES_SHOWN = 20


def command(
    template: str | Sequence[str],
    result: str | None = None,
    *,
    timeout: float | None = None,
    cwd: str | os.PathLike[str] | None = None,
) -> "Command":
    """An experiment that runs this command line, with `{seed}`, `{folder}` and `{name}` filled in.

    Its result is the JSON file `result` in the trial's folder, or else the last JSON line printed.
    """
    try:
        words = tuple(shlex.split(template) if isinstance(template, str) else map(str, template))
        names = _names_in([*words, result or ""])
    except (ValueError, TypeError) as error:
        raise ClaimError(f"The command {template!r} can't be read: {error}.") from None
    if not words or _SHELL_WORDS.intersection(words) or "=" in words[0]:
        raise ClaimError(
            f"{template!r} is no plain command, and it runs without a shell. Put pipes and "
            "redirections in a script, and set a variable with `env NAME=value ...`."
        )
    if result is not None and ("folder" not in _names_in(words) or os.path.isabs(result)):
        raise ClaimError(
            f"result={result!r} is looked for in the trial's own folder, so it must be a relative "
            "path, and the command must be told {folder}."
        )
    if timeout is not None and not (isinstance(timeout, Real) and float(timeout) > 0):
        raise ClaimError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
    home = callers_folder()
    folder = _folder_of_the_script(words, home) if cwd is None else home / cwd
    return Command(words, names, result, timeout, str(folder))


def _names_in(words: Sequence[str]) -> tuple[str, ...]:
    fields = [field for word in words for _, field, _, _ in string.Formatter().parse(word)]
    for field in fields:
        if field is not None and not field.isidentifier():
            raise ValueError(f"{{{field}}} is not a name; write a brace itself as {{{{ or }}}}")
    return tuple(dict.fromkeys(filter(None, fields)))


def _folder_of_the_script(words: Sequence[str], home: Path) -> Path:
    """So that it does not matter where pytest was started."""
    modules = [after.replace(".", "/") for word, after in pairwise(words) if word == "-m"]
    names = [*words, *(module + end for module in modules for end in (".py", "/__main__.py"))]
    for folder in (home, Path.cwd(), *home.parents):
        if any(not os.path.isabs(name) and os.path.isfile(folder / name) for name in names):
            return folder
    return Path.cwd()


@dataclass(frozen=True)
class Command(Launcher):
    """What `command` returns: a function of the names in its template."""

    words: tuple[str, ...]
    names: tuple[str, ...]
    result: str | None
    timeout: float | None
    cwd: str

    @property
    def launches(self) -> str:
        return f"`{' '.join(self.words)}`"

    @property
    def signature(self) -> inspect.Signature:
        wanted = [name for name in self.names if name != "folder"]
        return inspect.Signature(
            [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY) for n in wanted]
        )

    def as_argument(self, example: Any) -> Any:
        """Text, a number or a path as it is, and anything else as JSON."""
        if isinstance(example, str | Real | Path):
            return example
        return json.dumps(example, default=_as_json)

    def __call__(self, /, **given: Any) -> Any:
        __tracebackhide__ = True
        with trial_folder() if "folder" in self.names else nullcontext() as folder:
            values = {n: v.absolute() if isinstance(v, Path) else v for n, v in given.items()}
            arguments = [word.format(**values, folder=folder) for word in self.words]
            file = self.result and Path(folder or "", self.result.format(**values, folder=folder))
            with using_the_disk():
                output, errors = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
            with output, errors:
                try:
                    self._run(arguments, output, errors)
                    return _read_file(file) if file else _last_json_line(_end_of(output))
                except ClaimError as error:
                    lines = _end_of(errors).splitlines()[-_LINES_SHOWN:]
                    ending = "".join(f"\n  {line[-500:]}" for line in lines)
                    stderr = f"The end of its stderr:{ending}" if ending else "Its stderr is empty."
                    raise ClaimError(f"`{shlex.join(arguments)}` {error}.\n{stderr}") from None

    def _run(self, arguments: list[str], output: IO[bytes], errors: IO[bytes]) -> None:
        # `python` is the interpreter of the tests, whether or not its environment was activated.
        path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        variables = {"PYTHONHASHSEED": "0", **os.environ, "PATH": path}
        # A Dask worker on another machine has the project where it was started.
        cwd = self.cwd if os.path.isdir(self.cwd) else None
        streams = {"stdout": output, "stderr": errors}
        if code := run_in_group(arguments, self.timeout, cwd=cwd, env=variables, **streams):
            raise ClaimError(f"ended with exit code {code}")


def _as_json(value: Any) -> Any:
    if hasattr(value, "to_dict"):  # a DataFrame's row
        return value.to_dict()
    if (fields := fields_of(value)) is not None:
        return fields
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _end_of(stream: IO[bytes]) -> str:
    stream.seek(max(stream.seek(0, os.SEEK_END) - _MAX_BYTES, 0))
    return stream.read().decode(errors="replace")


def _read_file(file: Path) -> Any:
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError(f"it is over {_MAX_BYTES >> 20} MB")
        return json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise ClaimError(f"left no JSON result in {file}: {reason}") from None


def _last_json_line(text: str) -> Any:
    for line in map(str.strip, reversed(text.splitlines())):
        with suppress(ValueError):
            return json.loads(line)
        if line.startswith("{"):  # an earlier line would be an earlier epoch's result
            raise ClaimError(f"printed {line[:200]}, which is not JSON: use json.dumps")
    raise ClaimError("printed no line of JSON. Print json.dumps(result), or name a file in result=")
