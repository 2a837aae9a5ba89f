"""The two ways to start a child process: as a new interpreter, or as a fork of a warm server.

The server has imported installed libraries and has run none of the project's code, so its fork is
as good as a new interpreter and starts in milliseconds. There is one for each process, and it
stays until that ends, since a notebook may open one `Session` after another.
"""

import atexit
import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import IO, Any, NamedTuple

from pytest_claims.trials import process_settings
from pytest_claims.trials.identity.project import is_library_file, module_file
from pytest_claims.trials.processes.group import GuardedProcess, keep_from_forks
from pytest_claims.trials.watch.reads import imported_by_trials

# Importing a module can be the very thing that a trial leaks, so the server leaves out those that
# trials have imported. These take seconds to import, and are known to change nothing else.
_ALWAYS_PRELOADED = {"numpy", "pandas", "scipy", "sklearn", "torch"}

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "from pytest_claims.trials.processes.{} import main; main()"
)


class Process(NamedTuple):
    """A running child: the pipes to it, and what ends it and gives its exit code, if known."""

    requests: IO[bytes]
    replies: IO[bytes]
    end: Callable[[], int | None]


@dataclass(frozen=True)
class Startup:
    """What a new interpreter starts with."""

    path: list[str]
    variables: dict[str, str]
    folder: str

    @classmethod
    def here(cls, hash_seed: str, more_path: Iterable[str] = ()) -> "Startup":
        variables = process_settings.variables() | {"PYTHONHASHSEED": hash_seed}
        return cls([*sys.path, *more_path], variables, os.getcwd())

    def interpreter(self, quiet: bool = True) -> Process:
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        guarded = self.run("child_main", stderr=subprocess.DEVNULL if quiet else None, **pipes)
        process = guarded.process
        assert process.stdin
        assert process.stdout

        def end() -> int:
            guarded.end()
            return process.returncode

        return Process(keep_from_forks(process.stdin), process.stdout, end)

    def run(self, module: str, **streams: Any) -> GuardedProcess:
        command = [sys.executable, "-P", "-c", _START.format(module), json.dumps(self.path)]
        return GuardedProcess(command, cwd=self.folder, env=self.variables, **streams)


class ForkServer:
    """Our end of `server_main`. Nothing here waits for an answer from it."""

    def __init__(self, startup: Startup) -> None:
        self.variables, self.owner = startup.variables, os.getpid()
        self._preloaded: dict[str, str | None] = {}  # each module's file here
        self._forks = 0
        ours, theirs = socket.socketpair()
        with theirs:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            self._guarded = startup.run("server_main", stdin=theirs, **quiet)
        self._connection = keep_from_forks(Connection(ours.detach()))

    def serves(self, startup: Startup) -> bool:
        is_alive = self._guarded.process.poll() is None
        files = self._preloaded.items()
        same_libraries = all(file in (None, module_file(name)) for name, file in files)
        return is_alive and self.variables == startup.variables and same_libraries

    def preload(self, modules: Iterable[str], path: list[str]) -> None:
        if new := {name: module_file(name) for name in modules if name not in self._preloaded}:
            self._preloaded |= new
            with suppress(OSError):  # the next fork will notice that it has died
                self._connection.send(("import", (path, list(new))))

    def fork(self, startup: Startup) -> Process:
        self._forks = number = self._forks + 1
        (their_input, requests), (replies, their_output) = os.pipe(), os.pipe()

        def end() -> None:
            with suppress(OSError):
                self._connection.send(("end", number))

        process = Process(keep_from_forks(os.fdopen(requests, "wb")), os.fdopen(replies, "rb"), end)
        try:
            self._connection.send(("fork", (number, startup.path, startup.folder)))
            for descriptor in (their_input, their_output):
                send_handle(self._connection, descriptor, self._guarded.process.pid)
        except BaseException:
            process.requests.close()
            process.replies.close()
            self.close()  # it may have got half a message
            raise
        finally:
            os.close(their_input)
            os.close(their_output)
        return process

    def close(self) -> None:
        self._guarded.end(gently=True)
        self._connection.close()


_server: ForkServer | None = None


def can_fork() -> bool:
    """On macOS, the system's own libraries are not safe in a fork."""
    return sys.platform == "linux" and hasattr(os, "fork")


def fork_server(startup: Startup) -> ForkServer:
    global _server
    if not (_server and _server.owner == os.getpid() and _server.serves(startup)):
        close_fork_server()
        _server = ForkServer(startup)
    return _server


@atexit.register
def close_fork_server() -> None:
    global _server
    server, _server = _server, None
    if server and server.owner == os.getpid():
        server.close()


def loaded_modules(packages: Collection[str]) -> list[str]:
    """The modules of these libraries that this process has loaded, and a server may load too."""
    return [n for n in list(sys.modules) if n.partition(".")[0] in packages and may_preload(n)]


def may_preload(module: str) -> bool:
    file = module_file(module)
    is_installed = file and (is_library_file(file) or module.startswith("pytest_claims."))
    return bool(is_installed) and (module not in imported_by_trials or is_always_preloaded(module))


def is_always_preloaded(module: str) -> bool:
    return module.partition(".")[0] in _ALWAYS_PRELOADED
