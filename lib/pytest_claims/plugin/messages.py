"""All that passes between the processes that run claims and the one that reports on them.

A `RunPlan` and an `Activity` are sent as soon as they are known, on a channel of their own. A
`FinishedClaim` rides on pytest's report of its test, as the attribute `claim_json`. Each travels as
one JSON string, because xdist aborts the run if it is given a type that it can't send.

The reporting process tells the workers only one thing, and does so by a file: `crash_flag_file`.
"""

import json
import threading
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from pytest_claims.digest import sha
from pytest_claims.record import ClaimEntry, OmittedClaim
from pytest_claims.run.claim_run import FinishedClaim
from pytest_claims.settings import Settings
from pytest_claims.trials.cache.store import run_folder

# Each worker's messages arrive in a thread of their own, and msgspec can crash if two threads meet
# a type for the first time together.
_DECODING_LOCK = threading.Lock()


class RunPlan(Struct, tag=True):
    """What collection has found: the claims that the run is to decide, and those that it omits."""

    claims: list[ClaimEntry] = []
    omitted: list[OmittedClaim] = []  # the deselected claims
    is_partial: bool = False  # whether the project may have claims that the run passes over
    title: str = ""  # for the reports, from the docstring of the claims' package

    def count_left_out(self) -> dict[str, int]:
        """Count the claims that are marked `claim_left_out`, by reason, as in {"too slow": 3}.

        The other omitted claims have no reason, since an option such as `-k` has deselected them.
        """
        reasons = [claim.reason for claim in self.omitted if claim.reason is not None]
        return dict(Counter(reasons))


class ReplayHint(NamedTuple):
    """How to replay the seed that a process is about to run, in case it kills that process."""

    claim_id: str
    replay_command: str


class Activity(Struct, tag=True):
    """What a process that runs claims is doing at the moment."""

    worker: str  # xdist's name for the process, or "main"
    trials_computed: int  # by this process, since the run began
    # These two are None between claims.
    description: str | None = None  # for the progress lines, as in "test_it, seed #10"
    replay_hint: ReplayHint | None = None


def encode(message: RunPlan | Activity | FinishedClaim) -> str:
    """Turn a message into JSON. Python's encoder keeps NaN, where msgspec's would write null."""
    return json.dumps(msgspec.to_builtins(message))


def decode_plan_or_activity(text: str) -> RunPlan | Activity:
    """Decode a message that has come on the channel. The JSON's field "type" names its class."""
    with _DECODING_LOCK:
        return msgspec.convert(json.loads(text), RunPlan | Activity)


def decode_finished_claim(text: str) -> FinishedClaim:
    """Decode the `claim_json` of a test's report."""
    with _DECODING_LOCK:
        return msgspec.convert(json.loads(text), FinishedClaim)


def crash_flag_file(settings: Settings, claim_id: str) -> Path:
    """Return the path of the file that says that a claim has crashed an xdist worker in this run.

    The controller creates the file, and the other workers then refuse to run that claim.
    """
    return run_folder(settings.cache, settings.run_id) / f"{sha(claim_id)}.crashed"
