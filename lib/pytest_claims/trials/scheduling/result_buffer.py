"""The results that a claim has read, kept on disk once they are large.

Only verification or a figure reads them again, and a figure may be asked for after the check.
"""

import pickle
import weakref
from tempfile import SpooledTemporaryFile

from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.results import TrialResult
from pytest_claims.trials.system.temporary import using_the_disk


class ResultBuffer:
    """Results by task and seed."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(max_size=2**22)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets: dict[tuple[str, int], dict[int, int]] = {}

    def add(self, keyed: KeyedExperiment, seed: int, result: TrialResult) -> None:
        with using_the_disk():
            self.seeds(keyed)[seed] = self._file.seek(0, 2)
            pickle.dump(result, self._file)
            self._file.flush()

    def get(self, keyed: KeyedExperiment, seed: int) -> TrialResult:
        self._file.seek(self.seeds(keyed)[seed])
        result: TrialResult = pickle.load(self._file)
        return result

    def seeds(self, keyed: KeyedExperiment) -> dict[int, int]:
        """Its keys are the seeds, in the order in which they were read."""
        examples = keyed.experiment.examples  # two lists have different examples in the same place
        return self._offsets.setdefault((keyed.key, id(examples and examples.items)), {})
