"""Keeping the results that a claim has read: in memory at first, and on disk once they are large.

Only the repeat or a figure reads them again. But a figure may be asked for after the check, so all
of them are kept until the claim ends.
"""

import os
import pickle
import weakref
from collections.abc import KeysView
from tempfile import SpooledTemporaryFile

from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.system.temporary import explaining_disk_errors

_MAX_BYTES_IN_MEMORY = 4 * 2**20  # most claims stay below this, and never touch the disk

# An experiment's key, and the `id` of its list of examples if it has one. On examples, a "seed" is
# an index into that list, so the same seed means another trial in another list.
_ExperimentId = tuple[str, int | None]


class ResultBuffer:
    """Holds results by keyed experiment and seed, pickled one after another in a temporary file."""

    def __init__(self) -> None:
        # This file stays in memory until it outgrows `max_size`, and then moves to the disk.
        self._file = SpooledTemporaryFile(max_size=_MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # For each experiment and seed, the position in the file at which its result begins.
        self._offsets: dict[_ExperimentId, dict[int, int]] = {}

    def add(self, keyed: KeyedExperiment, seed: int, result: TrialResult) -> None:
        """Keep a result. It replaces any earlier one of the same experiment and seed."""
        with explaining_disk_errors():
            end_of_file = self._file.seek(0, os.SEEK_END)
            self._offsets_by_seed(keyed)[seed] = end_of_file
            pickle.dump(result, self._file)
            self._file.flush()

    def get(self, keyed: KeyedExperiment, seed: int) -> TrialResult:
        """Return the result that `add` was given for this experiment and seed."""
        self._file.seek(self._offsets_by_seed(keyed)[seed])
        result: TrialResult = pickle.load(self._file)
        return result

    def seeds(self, keyed: KeyedExperiment) -> KeysView[int]:
        """Return the seeds that have a result of this experiment, in the order of their arrival."""
        return self._offsets_by_seed(keyed).keys()

    def _offsets_by_seed(self, keyed: KeyedExperiment) -> dict[int, int]:
        """Return the experiment's dict from seed to position in the file. It is made if need be."""
        examples = keyed.experiment.examples
        list_id = None if examples is None else id(examples.items)
        return self._offsets.setdefault((keyed.key, list_id), {})
