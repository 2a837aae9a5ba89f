"""Running one trial so that it starts as every other does, and leaves the process as it was.

This is where the user's function is called, whatever the backend. Before the call, the global
random generators are seeded and the threads are limited. Afterwards those are put back, as are the
working directory, the environment variables and the settings of libraries.

The project's own globals are not put back. It is the repeat that notices if they carry state.
"""

import inspect
import os
import random
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from pytest_claims.errors import ClaimError
from pytest_claims.trials.backends.after_import import once_imported
from pytest_claims.trials.backends.event_loop import EventLoop
from pytest_claims.trials.backends.interface import Request
from pytest_claims.trials.backends.threads import limited_threads
from pytest_claims.trials.experiments.batches import split_batch
from pytest_claims.trials.experiments.draws import Draw
from pytest_claims.trials.experiments.encoding import EncodedResults, encode_results
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.experiments.properties import PropertyBudget
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.system import gpu, library_settings, process_settings
from pytest_claims.trials.system.temporary import trial_folder
from pytest_claims.trials.watching.accesses import Accesses
from pytest_claims.trials.watching.watch import Watcher

__tracebackhide__ = True

clock = time.perf_counter  # Trials are timed by this. The plugin's tests replace it.


def run_isolated(
    experiment: Experiment,
    request: Request,
    threads: int,
    event_loop: EventLoop,
    watcher: Watcher,
    accesses: Accesses,
) -> TrialResult:
    """Run the requested trial and return its result, or raise what the experiment raises.

    `watcher` adds the files and variables that the trial reads and writes to `accesses`. The caller
    passes that object in, and so has them even if the trial raises.
    """
    draw = request.draw
    with _temporary_folder_if_wanted(experiment) as folder:
        call = experiment.call_for(draw, folder)
        with ExitStack() as undo:
            _prepare_process(draw.seed, threads, undo)
            # Watching begins only now, so that the preparation does not count as the trial's.
            with watcher.watching(accesses, folder, request.scans_folders, request.without_caches):
                # Encoding computes the result's properties, so it is seeded and watched too.
                return _call_and_encode(call, experiment.text, draw, event_loop)


def _temporary_folder_if_wanted(experiment: Experiment) -> AbstractContextManager[Path | None]:
    """Return a context with a new folder if `FOLDER` is among the arguments, or else with None."""
    return trial_folder() if "FOLDER" in experiment.placeholders else nullcontext()


def _prepare_process(seed: int, threads: int, undo: ExitStack) -> None:
    """Limit the threads and seed the generators for one trial.

    Closing `undo` reverses both. It also puts back the libraries' settings, the environment
    variables and the working directory, which the trial may change.
    """
    # Save the process's state first, since limiting the threads already changes it.
    _restore_library_settings_later(undo)
    _restore_environment_later(undo)
    undo.callback(os.chdir, os.getcwd())
    _limit_threads(threads, undo)
    _seed_generators(seed, undo)


def _call_and_encode(
    call: Callable[[], Any],
    experiment_text: str,
    draw: Draw,
    event_loop: EventLoop,
) -> TrialResult:
    """Call the user's function, time it, and encode what it returns.

    `call` is that function with all its arguments. `experiment_text` names it in messages.

    An error of the function is raised again, with a note that names the trial. A value that can't
    be encoded raises `ClaimError`.
    """
    start_time = clock()
    cpu_start_time = time.process_time()
    try:
        value = call()
        if inspect.isawaitable(value):
            value = event_loop.run(value)
    except BaseException as error:
        _add_notes(error, experiment_text, draw)
        raise
    seconds = clock() - start_time
    cpu_seconds = time.process_time() - cpu_start_time
    encoded = _encode(value, experiment_text, draw, seconds)
    return TrialResult(encoded.text, encoded.half_precision, seconds, cpu_seconds)


def _add_notes(error: BaseException, experiment_text: str, draw: Draw) -> None:
    """Add to an error which trial has raised it, and advice if the GPU has run out of memory."""
    error.add_note(f"Raised by {experiment_text} on {draw.label}.")
    if gpu.is_out_of_memory(error):
        error.add_note(gpu.OUT_OF_MEMORY_ADVICE)


def _encode(value: Any, experiment_text: str, draw: Draw, trial_seconds: float) -> EncodedResults:
    """Encode what a trial has returned, or raise a `ClaimError` that names the trial."""
    # The properties of a returned dataclass are encoded too. The budget leaves out any that is too
    # large, or too slow compared with the trial itself.
    budget = PropertyBudget(experiment_text, trial_seconds, draw.keeps_all_properties)
    try:
        # A trial on a batch of seeds returns a value for each of those seeds.
        values = split_batch(value, draw.batch) if draw.batch else [value]
        return encode_results(values, budget)
    except ClaimError as error:
        # The error's text describes the value, and so completes this sentence.
        raise ClaimError(f"On {draw.label}, {experiment_text} returned {error}.") from None


def _restore_library_settings_later(undo: ExitStack) -> None:
    """Have `undo` put back the settings of numpy, scikit-learn and torch.

    If the trial imports one of these, that library goes back to the settings that it had straight
    after its import.
    """
    saved = process_settings.library_values()
    undo.callback(
        process_settings.set_library_values, saved
    )  # with all that is added to `saved` until then

    def save_new_settings(_library: object) -> None:
        """Add the settings of a library that has just been imported to those that are saved."""
        for name, value in process_settings.library_values().items():
            saved.setdefault(name, value)

    for library in library_settings.LIBRARIES:
        if library not in sys.modules:
            once_imported(library, save_new_settings, undo)


def _restore_environment_later(undo: ExitStack) -> None:
    """Have `undo` put back the environment variables."""
    live = _raw_environment()  # This is no copy, so it will show the trial's changes.
    copy_from_before = dict(live)
    undo.callback(_restore_environment, live, saved=copy_from_before)


def _raw_environment() -> Mapping[Any, Any]:
    """Return the dict in which `os.environ` stores the variables, or else `os.environ` itself.

    Except on Windows, that dict holds bytes. Using it saves decoding every variable for every
    trial.
    """
    raw: Mapping[Any, Any] = getattr(os.environ, "_data", os.environ)
    return raw


def _restore_environment(live: Mapping[Any, Any], saved: Mapping[Any, Any]) -> None:
    """Set each environment variable back to its `saved` value, and remove any that is new.

    `live` is the environment as it is now. Both mappings may hold bytes. A variable that a module
    has set as it was imported stays, since the module may still need it.
    """
    for raw_name in _names_that_differ(live, saved):
        name = os.fsdecode(raw_name)
        if not process_settings.is_set_by_import(name):
            saved_text = os.fsdecode(saved[raw_name]) if raw_name in saved else None
            process_settings.set_variables({name: saved_text})  # None removes the variable.


def _names_that_differ(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> set[Any]:
    """Return the names that only one mapping has, or that have different values in the two."""
    pairs_in_only_one = first.items() ^ second.items()
    return {name for name, _ in pairs_in_only_one}


def _limit_threads(threads: int, undo: ExitStack) -> None:
    """Limit the threads of the libraries that are loaded, and of any that the trial loads."""
    undo.enter_context(limited_threads(threads))
    # A library reads these as it loads. `_restore_environment_later` has them put back.
    os.environ.update(dict.fromkeys(process_settings.THREAD_VARIABLES, str(threads)))


def _seed_generators(seed: int, undo: ExitStack) -> None:
    """Seed the global generators of torch, `random` and numpy. `undo` restores their states."""
    # torch is seeded now if it is loaded, and otherwise when the trial imports it.
    once_imported("torch", lambda torch: _seed_torch(torch, seed, undo), undo)
    undo.callback(random.setstate, random.getstate())
    undo.callback(np.random.set_state, np.random.get_state())
    random.seed(seed)
    np.random.seed(seed % 2**32)  # numpy's global generator takes only 32 bits.


def _seed_torch(torch: Any, seed: int, undo: ExitStack) -> None:
    """Seed torch's generators, on the CPU and on each GPU. `undo` restores their states."""
    undo.callback(torch.set_rng_state, torch.get_rng_state())
    if torch.cuda.is_initialized():
        undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
    _seed_torch_quickly(torch, seed)


def _seed_torch_quickly(torch: Any, seed: int) -> None:
    """Call `torch.manual_seed`, with `sys.tracebacklimit` set to 0 for that moment."""
    # torch formats the stack for each accelerator that it seeds, which would take a millisecond.
    # With a limit of 0 there are no frames to format.
    previous_limit = vars(sys).get("tracebacklimit")  # Normally `sys` has no such attribute.
    sys.tracebacklimit = 0
    try:
        torch.manual_seed(seed)
    finally:
        if previous_limit is None:
            del sys.tracebacklimit
        else:
            sys.tracebacklimit = previous_limit


@contextmanager
def seeded_imports() -> Iterator[None]:
    """Seed the global generators with 0 for a `with` block that imports the project.

    A model that a module builds as it is imported then has the same weights in every child. The
    generators are not put back afterwards, since each trial seeds them anew.
    """
    random.seed(0)
    np.random.seed(0)
    with ExitStack() as during_block:
        # torch is seeded now if it is loaded, and otherwise when the block imports it.
        once_imported("torch", lambda torch: torch.manual_seed(0), scope=during_block)
        yield
