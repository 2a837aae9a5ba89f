"""The notice board on which xdist workers say which trials they will want next.

A worker has a notice from the end of collection until it is out of tests. Helpers stop when the
board is empty, and the controller takes down the notice of a worker that has died.
"""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pytest_claims import atomic

SEEDS_AHEAD = 128


@dataclass(frozen=True)
class Notice:
    keys: list[str] = field(default_factory=list)
    seeds: list[int] = field(default_factory=list)  # from the one needed now
    since: float = 0.0
    pace: float | None = None  # seconds a trial, once one is done

    @property
    def is_worth_helping(self) -> bool:
        """Handing over a quick trial, or starting a process for a quick check, only costs time."""
        return time.time() - self.since > 0.25 and (self.pace is None or self.pace > 0.02)


class Board:
    """Nothing here raises: a board that can't be written just gets nobody any help."""

    def __init__(self, run_folder: Path) -> None:
        self._notices = run_folder / "notices"
        self._jobs = run_folder / "jobs"

    def post(self, worker: str, notice: Notice) -> None:
        self._write(self._notices / f"{worker}.json", json.dumps(vars(notice)))

    def take_down(self, worker: str) -> bool:
        try:
            (self._notices / f"{worker}.json").unlink()
        except OSError:
            return False
        return True

    def notices(self) -> Sequence[Notice]:
        found = []
        with suppress(OSError):
            for name in sorted(os.listdir(self._notices)):
                if name.endswith(".json"):
                    with suppress(OSError, ValueError, TypeError):
                        found.append(Notice(**json.loads((self._notices / name).read_bytes())))
        return found

    def has_job(self, key: str) -> bool:
        return os.path.exists(self._jobs / key)

    def put_job(self, key: str, job: bytes) -> None:
        self._write(self._jobs / key, job)

    def job(self, key: str) -> bytes | None:
        with suppress(OSError):
            return (self._jobs / key).read_bytes()
        return None

    def give_up(self, name: str) -> None:
        """Leave a trial, or all trials of a key, to the worker that needs it."""
        self._write(self._jobs / f"{name}.failed", "")

    def is_given_up(self, name: str) -> bool:
        return os.path.exists(self._jobs / f"{name}.failed")

    @staticmethod
    def _write(path: Path, content: str | bytes) -> None:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            atomic.write(path, content)
