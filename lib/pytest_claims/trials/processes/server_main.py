"""What the fork server runs. It imports libraries, forks children, and ends them when told to."""

import gc
import importlib
import os
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import NoReturn

from pytest_claims.trials.isolation import thread_pools
from pytest_claims.trials.processes import child_main


def main() -> None:
    connection = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    children: dict[int, int] = {}  # process ids, by the numbers that the client has given them

    def shut_down(*_: object) -> NoReturn:
        for child in children.values():
            _end(child)
        os._exit(0)

    signal.signal(signal.SIGTERM, shut_down)
    try:
        while True:
            order, given = connection.recv()
            if order == "import":
                _import(*given)
                signal.signal(signal.SIGTERM, shut_down)  # a library may have taken it over
            elif order == "fork":
                children[given[0]] = _fork(connection, *given[1:])
            else:
                _end(children.pop(given))
    finally:  # above all when the client has gone
        shut_down()


def _import(path: list[str], modules: list[str]) -> None:
    sys.path[:] = path
    importlib.invalidate_caches()
    for module in modules:
        with suppress(Exception):  # a child that needs it will meet the error itself
            importlib.import_module(module)


def _fork(connection: Connection, path: list[str], folder: str) -> int:
    requests, replies = recv_handle(connection), recv_handle(connection)
    thread_pools()  # looked up once here, and not in every child
    gc.freeze()  # or the children's collectors would touch, and so copy, every page
    if (child := os.fork()) == 0:
        try:
            os.setpgid(0, 0)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            connection.close()
            sys.path[:] = path
            os.chdir(folder)
            importlib.invalidate_caches()
            child_main.serve(requests, replies)
        finally:
            os._exit(1)
    with suppress(OSError):
        os.setpgid(child, child)  # here too, since it may have to be ended before it has run
    os.close(requests)
    os.close(replies)
    return child


def _end(child: int) -> None:
    """With whatever the experiment has started."""
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    with suppress(OSError):
        os.waitpid(child, 0)
