"""What a process that runs tests tells the one that reports.

Each travels as one JSON string: any other type on a report would abort a parallel run.
"""

import json
import threading
from collections import Counter
from pathlib import Path

import msgspec
from msgspec import Struct

from pytest_claims.digest import sha
from pytest_claims.record import ClaimEntry, Omitted
from pytest_claims.run.claim_run import ClaimResult
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.store import run_folder

# Each worker's messages arrive in a thread of their own, and msgspec can crash if two threads meet
# a type for the first time together.
_DECODING = threading.Lock()


class Plan(Struct, tag=True):
    """The result of collection."""

    claims: list[ClaimEntry] = []
    omitted: list[Omitted] = []
    partial: bool = False
    title: str = ""

    @property
    def left_out(self) -> dict[str, int]:
        return dict(Counter(claim.reason for claim in self.omitted if claim.reason is not None))


class Activity(Struct, tag=True):
    """What a worker is doing, for the progress display and for the report of a crash."""

    worker: str
    trials_computed: int
    doing: str | None = None
    # The claim's id and its replay command, in case the seed at hand kills the process.
    replay: tuple[str, str] | None = None


def encode(message: Plan | Activity | ClaimResult) -> str:
    return json.dumps(msgspec.to_builtins(message))


def decode(text: str) -> Plan | Activity:
    with _DECODING:
        return msgspec.convert(json.loads(text), Plan | Activity)


def decode_result(text: str) -> ClaimResult:
    """This one is carried by a test's report."""
    with _DECODING:
        return msgspec.convert(json.loads(text), ClaimResult)


def crash_marker(settings: Settings, claim_id: str) -> Path:
    """The one thing that the controller tells its workers: this claim has killed one of them."""
    return run_folder(settings.cache, settings.run_id) / f"{sha(claim_id)}.crashed"
