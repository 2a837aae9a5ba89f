"""The program that a new interpreter runs.

It reads its `Instructions` from its parent, imports the project, takes on the claim's settings, and
then runs trials until the parent hangs up.

The instructions' `program` is an `ExperimentPackage` for today's code, or else the experiment at a
revision. The `Alarm` is *tripped* when the user's code has to be stopped: an import would destroy a
file, or a trial uses a patch that could not be sent. It tells the parent at once, so the user's
code can't hide the problem by catching an exception.
"""

import logging
import os
import pickle
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from pytest_claims.trials.backends.children.server import Server
from pytest_claims.trials.backends.interface import Reply
from pytest_claims.trials.backends.isolation import seeded_imports
from pytest_claims.trials.backends.local import InProcess
from pytest_claims.trials.backends.new_interpreter.instructions import Instructions
from pytest_claims.trials.backends.new_interpreter.package import ExperimentPackage
from pytest_claims.trials.backends.pickling.stand_ins import replaced_modules
from pytest_claims.trials.experiments.experiment import Experiment
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.system import process_settings

_STDIN, _STDOUT, _STDERR = 0, 1, 2


def main() -> None:
    """Read the instructions, load the experiment, and run trials until the parent hangs up."""
    server = _take_over_standard_streams()
    with suppress(EOFError, KeyboardInterrupt):  # The parent has hung up, or has interrupted us.
        instructions: Instructions = server.receive()
        alarm = Alarm(server.report_unavailable)  # If tripped, it tells the parent at once.
        amend_reply = _reply_amender(instructions, alarm)
        server.prepare_process(
            sends_logs=instructions.log_level is not None,
            coverage_options=instructions.coverage_options,
        )
        server.serve(load=partial(_load_experiment, instructions, alarm), amend_reply=amend_reply)


def _take_over_standard_streams() -> Server:
    """Return a server on the pipes to the parent, which arrive as standard input and output.

    An experiment that read or wrote those would garble the messages. So its standard input becomes
    empty, and its standard output leads to standard error.
    """
    server = Server(os.dup(_STDIN), os.dup(_STDOUT))
    os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
    os.dup2(_STDERR, _STDOUT)
    return server


def _load_experiment(instructions: Instructions, alarm: Alarm) -> InProcess:
    """Import the project, load the experiment, and give this process the claim's settings."""
    with seeded_imports():  # Random values that an import draws are then the same in every child.
        experiment, stand_ins = _import_with_patches(instructions, alarm)
    runs_todays_code = isinstance(instructions.program, ExperimentPackage)
    if runs_todays_code:  # A revision's interpreter has had the trials' surroundings all along.
        _enter_trial_surroundings(instructions)
    _apply_claim_settings(instructions)
    with_stand_ins = partial(replaced_modules, stand_ins)
    return InProcess(
        experiment, instructions.threads, instructions.reached_strings, around_trial=with_stand_ins
    )


def _import_with_patches(
    instructions: Instructions, alarm: Alarm
) -> tuple[Experiment, dict[str, ModuleType]]:
    """Import the project under the claim's patches.

    Return the experiment, and the modules that stand in for test files, which are not imported.
    """
    program = instructions.program
    if isinstance(program, ExperimentPackage):
        # Today's code. The package holds the patches' values, so it has to run the plan itself.
        return program.load(instructions.plan, alarm)
    # A revision. The plan holds the patches' values, and calls `load` with the patches set up.
    return instructions.plan.run_imports(load=program.load, alarm=alarm)


def _apply_claim_settings(instructions: Instructions) -> None:
    """Set up the libraries, logging and warnings as they are in the claim's process."""
    process_settings.set_library_values(instructions.library_settings)
    if instructions.log_level is not None:
        logging.root.setLevel(instructions.log_level)
    _install_warning_filters(instructions.warning_filters)


def _enter_trial_surroundings(instructions: Instructions) -> None:
    """Change the environment and the working directory as the claim's set-up has changed them.

    Only the variables that the set-up has changed are set, so any other that a module set as it
    was imported stays. On another machine nothing is done: trials keep the worker's surroundings.
    """
    at_import = instructions.import_surroundings
    for_trials = instructions.trial_surroundings
    if at_import is None or for_trials is None:  # This is another machine.
        return
    changed = process_settings.changed_variables(at_import.variables, for_trials.variables)
    process_settings.set_variables(changed)
    os.chdir(for_trials.folder)


def _install_warning_filters(pickled_filters: list[bytes]) -> None:
    """Replace the warning filters by the claim's, so that `-W error` holds here too.

    Only the filters that decide which warnings are errors are sent.
    """
    warnings.resetwarnings()
    filters: Any = warnings.filters  # It is a list, though its declared type has no `append`.
    for pickled in pickled_filters:
        with suppress(Exception):  # A warning that can't be imported here can't be raised here.
            filters.append(pickle.loads(pickled))
    # A last filter lets all other warnings through, for the `Server` to forward to the parent. It
    # also keeps the list from being empty, which scikit-learn would complain of.
    warnings.simplefilter("default", append=True)


def _reply_amender(instructions: Instructions, alarm: Alarm) -> Callable[[Reply], Reply]:
    """Return the function that each reply passes through before it is sent.

    That function always fails the reply if the alarm has been tripped. On a Dask worker it also
    adds the inventory of the loaded code, which the claim's process compares with its own.
    """
    program = instructions.program
    # Only today's code on another machine can be out of date. A revision runs its commit's files.
    if instructions.is_remote and isinstance(program, ExperimentPackage):
        return _remote_reply_amender(program, alarm)
    return partial(_failed_if_tripped, alarm)


def _remote_reply_amender(program: ExperimentPackage, alarm: Alarm) -> Callable[[Reply], Reply]:
    """Return a function that checks the alarm, and adds a list of the loaded code to a reply."""
    # Only a Dask worker needs this slow import, so it is not at the top of the file. It is made
    # here, and not in the function below, so that it runs before the claim's patches are in force.
    from pytest_claims.trials.backends.new_interpreter.inventory import take_inventory

    def amend_remote_reply(reply: Reply) -> Reply:
        """Fail the reply if the alarm is tripped, and add the inventory of the loaded code."""
        reply = _failed_if_tripped(alarm, reply)
        return replace(reply, inventory=take_inventory(program.importable_modules))

    return amend_remote_reply


def _failed_if_tripped(alarm: Alarm, reply: Reply) -> Reply:
    """Return a reply with the alarm's error if the alarm has been tripped, or else `reply`.

    An alarm usually tells the parent itself. But it may be tripped in a fork of this interpreter,
    such as a DataLoader's worker, which has no pipe to the parent. The trial's reply then has to
    carry the error.
    """
    alarm_error = alarm.first_error()
    if alarm_error:
        return Reply(error=alarm_error, accesses=reply.accesses)
    return reply
