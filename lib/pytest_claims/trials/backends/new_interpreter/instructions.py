"""What a new interpreter is told before its first trial, and how it is started.

The claim's process gathers the `Instructions` (see `backend`). It, or a Dask worker that has been
sent them, starts an interpreter and writes them to it. That interpreter follows them in `main`.
"""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pytest_claims.trials.backends.children.child import Child
from pytest_claims.trials.backends.children.pipe_thread import Pipes
from pytest_claims.trials.backends.interface import Unavailable
from pytest_claims.trials.backends.new_interpreter.package import ExperimentPackage
from pytest_claims.trials.experiments.revision_program import RevisionProgram
from pytest_claims.trials.reimport.plan import ImportPlan
from pytest_claims.trials.system.process_group import ProcessGroup

# The program for `python -c`. Its one argument is `sys.path` as JSON, which it may need even to
# find this package. The modules that it imports stay for good, so the garbage collector is kept
# from walking them, both during the import and afterwards. None of the project's code has run yet.
_START_UP_CODE = (
    "import gc, json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "gc.disable();"
    "from pytest_claims.trials.backends.new_interpreter.main import main;"
    "gc.freeze(); gc.enable();"
    "main()"
)


@dataclass(frozen=True)
class Surroundings:
    """The environment variables and the working directory of a process."""

    variables: dict[str, str]
    folder: str


@dataclass(frozen=True)
class Instructions:
    """All that a new interpreter needs in order to run the trials of one experiment.

    Attributes:
        program: The pickled experiment: an `ExperimentPackage` if it runs today's code, and a
            `RevisionProgram` if it runs a commit's.
        plan: How to import the project, and which of the claim's patches to make again.
        threads: The limit on the threads of torch, OpenMP and BLAS.
        reached_strings: The strings in the experiment's code, which may name files to watch.
        hash_seed: The value for PYTHONHASHSEED.
        sys_path: The value for `sys.path`. On another machine, it is added to the worker's own.
        library_settings: The settings of numpy, scikit-learn and torch.
        warning_filters: The filters that decide which warnings are errors, each pickled alone.
        log_level: The root logger's level, or None if the claim's process takes no log records.
        coverage_options: What coverage.py is to measure, or None to measure nothing.
        import_surroundings: The environment and the working directory in which to import the
            project. None on another machine.
        trial_surroundings: The same for running the trials, after the set-up's changes.
    """

    program: ExperimentPackage | RevisionProgram
    plan: ImportPlan
    threads: int
    reached_strings: Collection[str]
    hash_seed: str
    sys_path: list[str]
    library_settings: dict[str, object]
    warning_filters: list[bytes]
    log_level: int | None
    coverage_options: dict[str, Any] | None
    import_surroundings: Surroundings | None
    trial_surroundings: Surroundings | None

    @property
    def is_remote(self) -> bool:
        """Whether the interpreter is started by a Dask worker, and not by the claim's process."""
        # A worker keeps its own environment and folder, so only it is sent no surroundings.
        return self.import_surroundings is None

    def start_interpreter(self) -> Child:
        """Start a new interpreter as a child of this process, and send it these instructions.

        A revision's files are copied onto this machine first. Raise `Unavailable` if no process can
        be started.
        """
        pickled_instructions = pickle.dumps(replace(self, program=self._program_ready_to_run()))
        try:
            group = ProcessGroup()
            process = self._start_python(group)
        except OSError as error:
            raise Unavailable(f"no process can be started ({error.strerror})") from None
        assert process.stdin is not None
        assert process.stdout is not None
        pipes = Pipes(to_child=process.stdin, from_child=process.stdout)
        reap = partial(_reap, process)
        return Child(process.pid, group, pipes, reap, first_message=pickled_instructions)

    def _program_ready_to_run(self) -> ExperimentPackage | RevisionProgram:
        """Return the program. For a revision, first copy the commit's files onto this machine."""
        if isinstance(self.program, ExperimentPackage):  # Today's files are in place already.
            return self.program
        return self.program.with_copy_made()

    def _start_python(self, group: ProcessGroup) -> "subprocess.Popen[bytes]":
        """Start Python in this group, in `import_surroundings` or else in the Dask worker's own."""
        if self.import_surroundings is None:
            variables = dict(os.environ)
            folder = None
            sys_path = [*sys.path, *self.sys_path]
        else:
            variables = self.import_surroundings.variables
            folder = self.import_surroundings.folder
            sys_path = self.sys_path
        sys_path_as_json = json.dumps([str(entry) for entry in sys_path])
        return group.popen(
            [sys.executable, "-c", _START_UP_CODE, sys_path_as_json],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**variables, "PYTHONHASHSEED": self.hash_seed},
            cwd=folder,
        )


def _reap(process: "subprocess.Popen[bytes]") -> int:
    """Kill a process if it still runs, wait for it, and return its exit code."""
    process.kill()
    return process.wait()
