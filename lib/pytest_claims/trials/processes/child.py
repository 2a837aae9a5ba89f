"""A child process for trials that may turn out not to be needed, and so must be endable."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, Literal

from pytest_claims.trials.placeholders import folder_prefix
from pytest_claims.trials.results import Result
from pytest_claims.trials.watch import Footprint

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "from pytest_claims.trials.processes.child_main import serve; serve()"
)
_MOST_PARCELS = 16


@dataclass(frozen=True)
class Request:
    key: str
    parcel: bytes | None  # None once the child has it
    seed: int | None  # None to load the parcel and no more
    forget: bool
    inventory: bool
    look: bool  # at the folders that the experiment names


@dataclass(frozen=True)
class Inventory:
    """The code that a process has loaded."""

    packages: frozenset[str]
    versions: dict[str, str]
    sources: dict[str, str]
    cpu: str


@dataclass(frozen=True)
class Reply:
    status: Literal["done", "raised", "unloadable", "differs", "died", "abandoned"]
    text: str = ""
    result: Result | None = field(default=None, repr=False)
    footprint: Footprint = field(default_factory=Footprint, repr=False)
    inventory: Inventory | None = field(default=None, repr=False)

    def of_run(self, run_id: str) -> "Reply":
        if (result := self.result) is None:
            return self
        return replace(self, result=replace(result, run=run_id, origin=f"{run_id}-{result.origin}"))


def pump(stream: IO[bytes], into: "SimpleQueue[Any]") -> None:
    """Move pickled messages from a pipe to a queue until the pipe closes."""
    with suppress(EOFError, OSError, pickle.UnpicklingError), stream:
        while True:
            into.put(pickle.load(stream))


class Child:
    """Starts on first use, and again after it has died or been ended."""

    def __init__(self, path: list[str], hash_seed: str, quiet: bool) -> None:
        self._path, self._folder = path, os.getcwd()
        self._variables = os.environ | {"PYTHONHASHSEED": hash_seed}
        self._quiet = quiet
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: SimpleQueue[Reply] = SimpleQueue()
        self._loaded: set[str] = set()
        self._start_seconds = 0.0
        self._failures = ""  # as told to the user, with the folders that were kept

    def has(self, key: str) -> bool:
        return key in self._loaded

    def ask(
        self,
        key: str,
        parcel: bytes | None,
        seed: int | None,
        wanted: Callable[[], bool],
        inventory: bool = False,
        look: bool = False,
        hopeless: Callable[[], bool] = bool,
    ) -> Reply:
        """Load a parcel, and run a seed of it unless that is None.

        Work that nobody wants any more gets as long as a restart would cost, and is then ended.
        Once `hopeless`, it is ended at once.
        """
        try:
            return self._exchange(
                Request(key, parcel, seed, False, inventory, look), wanted, hopeless
            )
        except BaseException:  # such as a time-out: its reply would be taken for the next trial's
            self.end()
            raise

    def _exchange(
        self, request: Request, wanted: Callable[[], bool], hopeless: Callable[[], bool]
    ) -> Reply:
        key = request.key
        started = last_wanted = time.monotonic()
        fresh = self._process is None
        try:
            process = self._process or self._start()
        except OSError as error:
            return Reply("unloadable", f"no process can be started: {error}")
        forget = not self.has(key) and len(self._loaded) >= _MOST_PARCELS
        if forget:
            self._loaded.clear()
        assert process.stdin
        with suppress(OSError, ValueError):  # a dead child is noticed below
            parcel = None if self.has(key) else request.parcel
            pickle.dump(replace(request, parcel=parcel, forget=forget), process.stdin)
            process.stdin.flush()
        while True:
            try:
                reply = self._replies.get(timeout=0.1)
                break
            except Empty:
                if process.poll() is not None:
                    self.end()
                    return Reply("died", f"exit code {process.returncode}")
                if wanted():
                    last_wanted = time.monotonic()
                elif hopeless() or time.monotonic() - last_wanted > max(1.0, self._start_seconds):
                    self.end()
                    return Reply("abandoned")
        if fresh:
            trial_seconds = reply.result.seconds if reply.result else 0
            self._start_seconds = time.monotonic() - started - trial_seconds
        if reply.status in ("done", "raised"):
            self._loaded.add(key)
        if reply.status == "raised" and not self._quiet:
            self._failures += reply.text
        return reply

    def end(self) -> None:
        process, self._process, self._loaded = self._process, None, set()
        if process is None:
            return
        with suppress(OSError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)  # with whatever the experiment started
        process.wait()
        for folder in Path(tempfile.gettempdir()).glob(f"{folder_prefix(process.pid)}*"):
            if folder.name not in self._failures:
                shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            assert process.stdin
            process.stdin.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, json.dumps(self._path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if self._quiet else None,
            cwd=self._folder,
            env=self._variables,
            start_new_session=True,
        )
        self._replies = SimpleQueue()
        threading.Thread(target=pump, args=(process.stdout, self._replies), daemon=True).start()
        return process


def run_afresh(
    path: list[str], hash_seed: str, parcels: dict[str, bytes], calls: list[tuple[str, int]]
) -> list[Reply]:
    """Run trials, each a key and a seed, in a child of their own until one fails."""
    child, replies = Child(path, hash_seed, quiet=True), []
    try:
        for key, seed in calls:
            replies.append(child.ask(key, parcels[key], seed, wanted=lambda: True))
            if replies[-1].result is None:
                break
    finally:
        child.end()
    return replies
