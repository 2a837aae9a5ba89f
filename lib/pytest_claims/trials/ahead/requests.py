"""The files through which xdist workers say which trials they will want next.

A worker has a request on the board, perhaps an empty one, from the end of collection until it is
out of tests. Running ahead stops when the board is empty. The controller removes the request of a
worker that has died.
"""

import os
import pickle
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pytest_claims import atomic
from pytest_claims.trials.draws import Draw

TRIALS_AHEAD = 128  # of each experiment


@dataclass(frozen=True)
class PrefetchRequest:
    """The trials that one check will read next."""

    check: str = ""  # its id
    trials: list[tuple[str, Draw]] = field(default_factory=list)  # with keys, the soonest first
    slowest: float = 0.0  # seconds, of its trials so far


class PrefetchBoard:
    """Nothing here raises: a board that can't be written just gets nobody any help."""

    def __init__(self, run_folder: Path) -> None:
        self._posted = run_folder / "posted"
        self._offers = run_folder / "offers"

    def post(self, worker: str, request: PrefetchRequest) -> None:
        self._write(self._posted / f"{worker}.request", pickle.dumps(request))

    def take_down(self, worker: str) -> bool:
        try:
            (self._posted / f"{worker}.request").unlink()
        except OSError:
            return False
        return True

    def posted(self) -> Sequence[PrefetchRequest]:
        found = []
        with suppress(OSError):
            for name in sorted(os.listdir(self._posted)):
                if name.endswith(".request"):
                    with suppress(OSError, EOFError, pickle.UnpicklingError):
                        found.append(pickle.loads((self._posted / name).read_bytes()))
        return found

    def put_offer(self, check: str, offer: bytes) -> None:
        """The check's experiments, pickled."""
        self._write(self._offers / check, offer)

    def offer(self, check: str) -> bytes | None:
        with suppress(OSError):
            return (self._offers / check).read_bytes()
        return None

    def remove_offer(self, check: str) -> None:
        with suppress(OSError):
            (self._offers / check).unlink()

    def give_up(self, name: str) -> None:
        """Leave a trial, or all trials of a check, to the worker that needs it."""
        self._write(self._offers / f"{name}.failed", "")

    def is_given_up(self, name: str) -> bool:
        return os.path.exists(self._offers / f"{name}.failed")

    @staticmethod
    def _write(path: Path, content: str | bytes) -> None:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            atomic.write(path, content)
