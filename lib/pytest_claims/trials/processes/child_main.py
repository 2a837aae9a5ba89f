"""What a `child.Child` runs: it loads experiments and runs their seeds until its parent is gone."""

import os
import pickle
import signal
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from pytest_claims import environment
from pytest_claims.errors import ClaimError, explain
from pytest_claims.trials import gpu, process_settings
from pytest_claims.trials.draws import Draw
from pytest_claims.trials.experiment import Experiment
from pytest_claims.trials.identity.contents import file_digest
from pytest_claims.trials.identity.names import Place
from pytest_claims.trials.identity.project import module_file, project_modules
from pytest_claims.trials.isolation import run_isolated
from pytest_claims.trials.processes.child import Inventory, Reply, Request, pump
from pytest_claims.trials.processes.group import keep_from_forks
from pytest_claims.trials.processes.pickled import PickledExperiments
from pytest_claims.trials.watch.accesses import Accesses
from pytest_claims.trials.watch.trial import TrialWatcher


@dataclass
class _Loaded:
    """Experiments that are ready to run."""

    pickled: PickledExperiments
    experiments: dict[str, Experiment]
    warning_filters: list[Any]


class _Worker:
    """Answers one request after another."""

    def __init__(self) -> None:
        self._loaded: dict[str, _Loaded] = {}
        self._keys_run: set[str] = set()
        self._as_imported: dict[Place, str] = {}  # before any trial filled a cache in them
        self._project: set[str] = set()
        self._inventory = (0, Inventory(frozenset(), {}, {}, ""))

    def answer(self, request: Request) -> Reply:
        if request.forgets_others:
            self._loaded.clear()
        reply = self._load(request.pickled) if request.pickled else Reply("done")
        if reply.status == "done" and request.trial:
            loaded = self._loaded[request.id]
            watcher = TrialWatcher(loaded.pickled.names if request.scans_folders else ())
            reply = replace(self._run(loaded, *request.trial, watcher), accesses=watcher.accesses)
            gpu.release_memory()
        return (
            replace(reply, inventory=self._take_inventory()) if request.wants_inventory else reply
        )

    def _load(self, pickled: PickledExperiments) -> Reply:
        modules = len(sys.modules)
        try:
            self._project |= pickled.project
            experiments = pickled.load()
            if pickled.must_match:
                self._as_imported = pickled.digests_here() | self._as_imported
                for place in pickled.differing(self._as_imported):
                    return Reply("differs", ".".join(place))
        except BaseException as error:  # a test file may also skip itself, or exit
            return Reply("unloadable", explain(error))
        filters = []
        for packed_filter in pickled.warning_filters:
            with suppress(Exception):  # a warning that can't be imported here can't be raised here
                filters.append(pickle.loads(packed_filter))
        self._loaded[pickled.id] = _Loaded(pickled, experiments, filters)
        return Reply("done", accesses=Accesses(imported=set(list(sys.modules)[modules:])))

    def _run(self, loaded: _Loaded, key: str, draw: Draw, watcher: TrialWatcher) -> Reply:
        earlier = sorted(self._keys_run)
        self._keys_run.add(key[:8])
        try:
            process_settings.apply(loaded.pickled.settings)
            with warnings.catch_warnings():
                warnings.filters = loaded.warning_filters  # so that `-W error` means the same here
                result = run_isolated(
                    loaded.experiments[key], draw, loaded.pickled.threads, watcher
                )
            return Reply(
                "done", result=replace(result, is_first=key[:8] not in earlier, after=earlier)
            )
        except ClaimError as error:
            return Reply("raised", explain(error))
        except BaseException as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals["__name__"].startswith("pytest_claims."):
                frames = frames.tb_next
            return Reply("raised", "".join(traceback.format_exception(type(error), error, frames)))

    def _take_inventory(self) -> Inventory:
        if self._inventory[0] != len(sys.modules):
            files = {name: module_file(name) for name in self._project} | project_modules()
            inventory = Inventory(
                packages=frozenset(name.partition(".")[0] for name in list(sys.modules)),
                versions=_versions(),
                sources={name: _first_digest(file) for name, file in files.items() if file},
                cpu=environment.cpu(),
            )
            self._inventory = (len(sys.modules), inventory)
        return self._inventory[1]


_versions = cache(environment.versions)


@cache
def _first_digest(file: str) -> str:
    return file_digest(Path(file))


def serve(request_pipe: int, reply_pipe: int) -> None:
    for pipe in (request_pipe, reply_pipe):
        os.set_inheritable(pipe, False)
    requests, replies = os.fdopen(request_pipe, "rb"), keep_from_forks(os.fdopen(reply_pipe, "wb"))
    inbox: SimpleQueue[Request | None] = SimpleQueue()

    def listen() -> None:
        pump(requests, inbox)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    (listener := threading.Thread(target=listen, daemon=True)).start()
    worker = _Worker()
    while request := inbox.get():
        pickle.dump(worker.answer(request), replies)
        replies.flush()
    listener.join()


def main() -> None:
    # The pipes move out of the way of an experiment that prints or reads.
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    serve(requests, replies)
