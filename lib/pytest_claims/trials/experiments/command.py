"""`command`: a script or any other program as an experiment.

`command` checks a template of a command line, and returns a `Command`. To `trial` that is a
function like any other: each call fills in the template, runs the program without a shell, and
reads its result as JSON.
"""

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
from pytest_claims.trials.experiments.launcher import Launcher
from pytest_claims.trials.fingerprints.project import callers_folder
from pytest_claims.trials.system.process_group import run_in_group
from pytest_claims.trials.system.temporary import explaining_disk_errors, trial_folder

__tracebackhide__ = True

_SHELL_OPERATORS = {"|", "||", "&", "&&", ";", ">", ">>", "<", "2>", "2>&1"}

# The most that is read into memory of a result file, or of the end of what the program prints.
_MAX_MEGABYTES = 64
_MAX_BYTES = _MAX_MEGABYTES * 2**20

# How much an error quotes: enough for a traceback, and not a whole progress bar.
_STDERR_LINES_SHOWN = 20
_STDERR_LINE_LENGTH_SHOWN = 500
_BAD_JSON_LENGTH_SHOWN = 200


def command(
    template: str | Sequence[str | os.PathLike[str]],
    result: str | None = None,
    *,
    timeout: float | None = None,
    cwd: str | os.PathLike[str] | None = None,
) -> "Command":
    """Make an experiment of a command line, to give to `trial` in place of a function.

    Parameters
    ----------
    template : str or list of str
        The command line, which runs without a shell. In it, ``{seed}`` is the trial's seed,
        ``{folder}`` is a new, empty folder, and any other ``{name}`` is a keyword of `trial`.
        Write a brace itself twice. ``python`` is the interpreter that runs the claim.
    result : str, optional
        The JSON file in ``{folder}`` to which the program writes its result. By default the result
        is the last line of JSON that the program prints.
    timeout : float, optional
        The seconds after which a trial is ended, and is an error.
    cwd : str or path, optional
        The folder to run in, relative to the calling file. By default it is where the script is
        found: beside the calling file, in the working directory, or above the calling file.

    Returns
    -------
    Command
        The experiment.

    Raises
    ------
    ClaimError
        If the template can't be read or needs a shell, or `result` is not inside ``{folder}``. The
        check raises it if the program fails or leaves no JSON.

    Examples
    --------
    >>> from pytest_claims import Session, command, trial
    >>> train = command("python -c 'print({seed} + {bonus})'")  # or "python train.py --seed {seed}"
    >>> with Session(seed=0) as session:
    ...     session.claim("The score.").measure(trial(train, bonus=10), seeds=2).values
    [10.0, 11.0]
    """
    try:
        words = _split_into_words(template)
        names_in_braces = _field_names([*words, result or ""])
    except (ValueError, TypeError) as error:
        raise ClaimError(f"The command {template!r} can't be read: {error}.") from None
    _refuse_unless_plain_command(words, template)
    if result is not None:
        _refuse_unusable_result_path(result, words)
    if timeout is not None:
        _refuse_bad_timeout(timeout)
    calling_folder = callers_folder()
    run_in = _folder_of_the_script(words, calling_folder) if cwd is None else calling_folder / cwd
    return Command(words, names_in_braces, result, timeout, cwd=str(run_in))


def _refuse_unless_plain_command(words: Sequence[str], template: object) -> None:
    """Refuse a command that is empty or needs a shell. `template` is what the author wrote."""
    if not words or _needs_a_shell(words):
        raise ClaimError(
            f"{template!r} is no plain command, and it runs without a shell. Put pipes and "
            "redirections in a script, and set a variable with `env NAME=value ...`."
        )


def _refuse_unusable_result_path(result: str, words: Sequence[str]) -> None:
    """Refuse a result file if its path is absolute, or if the command has no {folder}."""
    if "folder" not in _field_names(words) or os.path.isabs(result):
        raise ClaimError(
            f"The file result={result!r} is looked for in the trial's own folder, so it must be a "
            "relative path, and the command must be told {folder}."
        )


def _refuse_bad_timeout(timeout: object) -> None:
    """Refuse a timeout that is not a positive number."""
    if not (isinstance(timeout, Real) and float(timeout) > 0):
        raise ClaimError(f"The timeout must be a number of seconds above 0, not {timeout!r}.")


def _split_into_words(template: str | Sequence[object]) -> tuple[str, ...]:
    """Split a command line as a shell would. A list is split already."""
    if isinstance(template, str):
        return tuple(shlex.split(template))
    return tuple(str(word) for word in template)


def _needs_a_shell(words: Sequence[str]) -> bool:
    """Tell whether the words have a pipe or a redirection, or start by setting a variable."""
    return any(word in _SHELL_OPERATORS for word in words) or "=" in words[0]


def _field_names(words: Sequence[str]) -> tuple[str, ...]:
    """Return each `{name}` in the words once. Raise ValueError for braces around anything else."""
    names = []
    for word in words:
        for _text, name, _format, _conversion in string.Formatter().parse(word):
            if name is None:  # plain text, with no field after it
                continue
            if not name.isidentifier():
                raise ValueError(f"{{{name}}} is not a name; write a brace itself as {{{{ or }}}}")
            names.append(name)
    return tuple(dict.fromkeys(names))


def _folder_of_the_script(words: Sequence[str], calling_folder: Path) -> Path:
    """Find the folder that has the script, such as train.py, or else return the working directory.

    The search starts in `calling_folder`, which has the file that calls `command`. It goes on to
    the working directory, and then to each folder above `calling_folder`.
    """
    scripts = _possible_scripts(words)
    for folder in (calling_folder, Path.cwd(), *calling_folder.parents):
        if any(os.path.isfile(folder / script) for script in scripts):
            return folder
    return Path.cwd()


def _possible_scripts(words: Sequence[str]) -> list[str]:
    """List the relative paths that may be the script which a command runs.

    Any word may be the script, so all are listed. `-m lab.train` also adds lab/train.py and
    lab/train/__main__.py.
    """
    paths = list(words)
    for word, next_word in pairwise(words):
        if word == "-m":  # as in python -m package.train
            module_path = next_word.replace(".", "/")
            paths += [f"{module_path}.py", f"{module_path}/__main__.py"]
    return [path for path in paths if not os.path.isabs(path)]


@dataclass(frozen=True)
class Command(Launcher):
    """A command line as an experiment: a function of the names in its template.

    `command` makes one, and `trial` takes it; the class is not called directly. Its base class
    marks a callable whose work is done by another program.

    Attributes
    ----------
    words : tuple of str
        The template, split into the program and its arguments.
    names : tuple of str
        The names that stand in braces in `words` and in `result`.
    result : str or None
        The JSON file in the trial's folder, or None if the result is printed.
    timeout : float or None
        The seconds that one trial may take.
    cwd : str
        The folder in which the program runs.

    Examples
    --------
    >>> from pytest_claims import command
    >>> command("python train.py --seed {seed} --rate {rate}").names
    ('seed', 'rate')
    """

    words: tuple[str, ...]
    names: tuple[str, ...]
    result: str | None
    timeout: float | None
    cwd: str

    @property
    def label(self) -> str:
        """The template in backticks, which is what reports call the experiment."""
        return f"`{' '.join(self.words)}`"

    @property
    def signature(self) -> inspect.Signature:
        """The keywords that `trial` must supply: all the template's names except `folder`."""
        keywords = [name for name in self.names if name != "folder"]
        parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in keywords]
        return inspect.Signature(parameters)

    def as_argument(self, example: object) -> object:
        """Prepare an example from `sampled_from` for its place on the command line.

        Parameters
        ----------
        example : object
            The example, or one field of it.

        Returns
        -------
        object
            Text, a number or a path as it is, and anything else as JSON text.

        Examples
        --------
        >>> from pytest_claims import command
        >>> command("python answer.py {question}").as_argument({"text": "Why?"})
        '{"text": "Why?"}'
        """
        if isinstance(example, str | Real | Path):
            return example
        return json.dumps(example, default=_as_json_value)

    def __call__(self, /, **keywords: object) -> object:
        """Run the program once, with these values for its names, and return its result."""
        values = _with_absolute_paths(keywords)  # the program may run in another folder
        needs_folder = "folder" in self.names
        with trial_folder() if needs_folder else nullcontext() as folder:  # None if not needed
            arguments = [word.format(**values, folder=folder) for word in self.words]
            result_file = self._result_file(values, folder)
            return self._run_and_read_result(arguments, result_file)

    def _result_file(self, values: dict[str, object], folder: Path | None) -> Path | None:
        """Return the path of this trial's result file, or None if the result is printed."""
        if not self.result:
            return None
        name = self.result.format(**values, folder=folder)
        # `command` accepts a result file only together with {folder}, so there is a folder here.
        assert folder is not None
        # Both "x" and "{folder}/x" work, since joining leaves an absolute path as it is.
        return Path(folder, name)

    def _run_and_read_result(self, arguments: list[str], result_file: Path | None) -> object:
        """Run the program, and read its result from the file or else from what it has printed.

        Each step reports a failure by a phrase, such as "ended with exit code 1". That is raised
        again here as a whole message, between the command line and the end of its stderr.
        """
        with _file_for_output() as stdout, _file_for_output() as stderr:
            try:
                self._run(arguments, stdout, stderr)
                if result_file:
                    return _read_json_file(result_file)
                return _last_json_line(_read_end(stdout))
            except ClaimError as failure:
                message = f"`{shlex.join(arguments)}` {failure}.\n{_quote_stderr(stderr)}"
                raise ClaimError(message) from None

    def _run(self, arguments: list[str], stdout: IO[bytes], stderr: IO[bytes]) -> None:
        """Run the program to its end, and raise ClaimError unless it succeeds.

        The error's text is only a phrase, which `_run_and_read_result` puts after the command line.
        """
        variables = _environment_for_program()
        # On a Dask worker on another machine, `self.cwd` may not exist. The program then runs in
        # the worker's own working directory, which is where that machine has the project.
        cwd = self.cwd if os.path.isdir(self.cwd) else None
        # A process group lets any programs that this one has started be ended with it.
        exit_code = run_in_group(
            arguments, self.timeout, cwd=cwd, env=variables, stdout=stdout, stderr=stderr
        )
        if exit_code:
            raise ClaimError(f"ended with exit code {exit_code}")


def _file_for_output() -> IO[bytes]:
    """Open a temporary file for what a program prints. A full disk raises ClaimError."""
    with explaining_disk_errors():
        return tempfile.TemporaryFile()


def _with_absolute_paths(keywords: dict[str, object]) -> dict[str, object]:
    """Return these keyword arguments with each `Path` among them made absolute."""
    return {
        name: value.absolute() if isinstance(value, Path) else value
        for name, value in keywords.items()
    }


def _environment_for_program() -> dict[str, str]:
    """Return the environment variables with which a trial's program starts."""
    # `python` is the interpreter of the tests, whether or not its environment was activated.
    search_path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    # A fixed hash seed gives sets of strings the same order in every trial. It comes first, so
    # that the user's own PYTHONHASHSEED overrides it.
    return {"PYTHONHASHSEED": "0", **os.environ, "PATH": search_path}


def _as_json_value(value: Any) -> object:
    """Convert a value that `json.dumps` does not know into a dict, a list or text."""
    if hasattr(value, "to_dict"):  # a DataFrame's row
        return value.to_dict()
    fields = fields_of(value)
    if fields is not None:
        return fields
    if hasattr(value, "tolist"):  # an array, or one of numpy's numbers
        return value.tolist()
    return str(value)


def _read_end(stream: IO[bytes]) -> str:
    """Return what the program has written to a stream, or the end of it if it is very long."""
    size = stream.seek(0, os.SEEK_END)
    stream.seek(max(size - _MAX_BYTES, 0))
    return stream.read().decode(errors="replace")


def _quote_stderr(stderr: IO[bytes]) -> str:
    """Write the part of an error message that shows the last lines of the program's stderr."""
    last_lines = _read_end(stderr).splitlines()[-_STDERR_LINES_SHOWN:]
    if not last_lines:
        return "Its stderr is empty."
    indented = [f"  {line[-_STDERR_LINE_LENGTH_SHOWN:]}" for line in last_lines]
    return "\n".join(["The end of its stderr:", *indented])


def _read_json_file(file: Path) -> object:
    """Return the result that the program has written to this file.

    A file that is missing, too large or not JSON raises the same ClaimError, each with its reason.
    """
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError(f"it is over {_MAX_MEGABYTES} MB")
        return json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise ClaimError(f"left no JSON result in {file}: {reason}") from None


def _last_json_line(printed: str) -> object:
    """Return the value of the last line that is JSON, among all that the program has printed.

    Lines are tried from the end. ClaimError is raised if none is JSON, or if the search meets a
    line that looks like a dict and is not JSON, such as `{'loss': 0.1}`.
    """
    for raw_line in reversed(printed.splitlines()):
        line = raw_line.strip()
        with suppress(ValueError):
            return json.loads(line)
        # A line that starts like a dict was meant as the result. To go on to an earlier line would
        # be wrong, since that may be the result of an earlier epoch.
        if line.startswith("{"):
            shown = line[:_BAD_JSON_LENGTH_SHOWN]
            raise ClaimError(f"printed {shown}, which is not JSON: use json.dumps")
    raise ClaimError("printed no line of JSON. Print json.dumps(result), or name a file in result=")
