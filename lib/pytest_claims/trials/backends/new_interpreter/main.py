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
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_claims.trials.backends.children.server import Server
from pytest_claims.trials.backends.interface import Reply
from pytest_claims.trials.backends.isolation import seeded_imports
from pytest_claims.trials.backends.local import InProcess
from pytest_claims.trials.backends.new_interpreter.instructions import Instructions
from pytest_claims.trials.backends.new_interpreter.package import ExperimentPackage
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.system import process_settings

_STDIN, _STDOUT, _STDERR = 0, 1, 2


def main() -> None:
    """Serve the parent that has started this interpreter."""
    server = _take_over_standard_streams()
    with suppress(EOFError, KeyboardInterrupt):
        instructions: Instructions = server.receive()
        alarm = Alarm(server.report_unavailable)
        server.serve(
            load=partial(_load_experiment, instructions, alarm),
            amend_reply=_reply_amender(instructions, alarm),
            sends_logs=instructions.log_level is not None,
            coverage_options=instructions.coverage_options,
        )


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
    program = instructions.program
    with seeded_imports():
        # Either way, the plan puts the claim's patches in force around the imports. `stand_ins` are
        # the modules that take the place of test files, which are not imported again.
        if isinstance(program, ExperimentPackage):
            experiment, stand_ins = program.load(instructions.plan, alarm)
        else:
            experiment, stand_ins = instructions.plan.carry_out(lambda _: program.load(), alarm)
    # For a revision, the interpreter was started with the trials' environment and folder already.
    if isinstance(program, ExperimentPackage):
        _enter_trial_surroundings(instructions)
    process_settings.apply(instructions.library_settings)
    if instructions.log_level is not None:
        logging.root.setLevel(instructions.log_level)
    _install_warning_filters(instructions.warning_filters)
    return InProcess(experiment, instructions.threads, instructions.reached_strings, stand_ins)


def _enter_trial_surroundings(instructions: Instructions) -> None:
    """Change the environment and the working directory as the claim's set-up has changed them.

    A variable that the import has set stays, unless the set-up has changed it too.
    """
    at_import = instructions.import_surroundings
    for_trials = instructions.trial_surroundings
    if at_import is None or for_trials is None:  # This is another machine.
        return
    changed = process_settings.changes(at_import.variables, for_trials.variables)
    process_settings.set_variables(changed)
    os.chdir(for_trials.folder)


def _install_warning_filters(pickled_filters: list[bytes]) -> None:
    """Make the same warnings errors as in the claim's process, so that `-W error` holds here too.

    Any other warning is passed on to the parent, whose own filters decide whether it is shown.
    """
    warnings.resetwarnings()
    filters: Any = warnings.filters
    for pickled in pickled_filters:
        with suppress(Exception):  # A warning that can't be imported here can't be raised here.
            filters.append(pickle.loads(pickled))
    warnings.simplefilter("default", append=True)  # scikit-learn complains if there is no filter.


def _reply_amender(instructions: Instructions, alarm: Alarm) -> Callable[[Reply], Reply]:
    """Return the function that each reply passes through before it is sent.

    That function fails the reply if the alarm has been tripped. On another machine, it also adds
    the inventory of the code that is loaded.
    """
    program = instructions.program
    if not instructions.is_remote or not isinstance(program, ExperimentPackage):
        return partial(_failed_if_tripped, alarm)

    # This is slow to import, so only a remote interpreter does. It is imported here, and not in
    # the function below, because none of the claim's patches is in force yet.
    from pytest_claims.trials.backends.new_interpreter.inventory import take_inventory

    def amend_remote_reply(reply: Reply) -> Reply:
        reply = _failed_if_tripped(alarm, reply)
        inventory = take_inventory(program.importable_modules, module_count=len(sys.modules))
        return replace(reply, inventory=inventory)

    return amend_remote_reply


def _failed_if_tripped(alarm: Alarm, reply: Reply) -> Reply:
    """Return a reply with the alarm's error if the alarm has been tripped, or else `reply`.

    This is for an alarm that was tripped in a fork of this process, such as a DataLoader's worker.
    A fork has no pipe on which to tell the parent itself.
    """
    alarm_error = alarm.first_error()
    if alarm_error:
        return Reply(error=alarm_error, accesses=reply.accesses)
    return reply
