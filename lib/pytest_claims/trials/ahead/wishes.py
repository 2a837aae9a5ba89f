"""The files through which xdist workers say which trials they will want next.

A worker has a wish on the list, perhaps an empty one, from the end of collection until it is out of
tests. Running ahead stops when the list is empty, and the controller removes a dead worker's wish.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pytest_claims import atomic

SEEDS_AHEAD = 128


@dataclass(frozen=True)
class Wish:
    keys: list[str] = field(default_factory=list)
    seeds: list[int] = field(default_factory=list)  # from the one needed now
    slowest: float = 0.0  # seconds, of its trials so far


class WishList:
    """Nothing here raises: a list that can't be written just gets nobody any help."""

    def __init__(self, run_folder: Path) -> None:
        self._posted = run_folder / "posted"
        self._parcels = run_folder / "parcels"

    def post(self, worker: str, wish: Wish) -> None:
        self._write(self._posted / f"{worker}.json", json.dumps(vars(wish)))

    def take_down(self, worker: str) -> bool:
        try:
            (self._posted / f"{worker}.json").unlink()
        except OSError:
            return False
        return True

    def posted(self) -> Sequence[Wish]:
        found = []
        with suppress(OSError):
            for name in sorted(os.listdir(self._posted)):
                if name.endswith(".json"):
                    with suppress(OSError, ValueError, TypeError):
                        found.append(Wish(**json.loads((self._posted / name).read_bytes())))
        return found

    def has_parcel(self, key: str) -> bool:
        return os.path.exists(self._parcels / key)

    def put_parcel(self, key: str, parcel: bytes) -> None:
        self._write(self._parcels / key, parcel)

    def parcel(self, key: str) -> bytes | None:
        with suppress(OSError):
            return (self._parcels / key).read_bytes()
        return None

    def give_up(self, name: str) -> None:
        """Leave a trial, or all trials of a key, to the worker that needs it."""
        self._write(self._parcels / f"{name}.failed", "")

    def is_given_up(self, name: str) -> bool:
        return os.path.exists(self._parcels / f"{name}.failed")

    @staticmethod
    def _write(path: Path, content: str | bytes) -> None:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            atomic.write(path, content)
