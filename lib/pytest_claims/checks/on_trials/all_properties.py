"""Having trials run again so that their results keep every property.

A trial that returns a dataclass leaves its slow and its huge properties out of the result
(`trials/experiments/properties.py`). To read such a property raises `PropertyLeftOut`. The check or
figure then starts again, with the keyed experiments that this module makes.
"""

from dataclasses import replace

from pytest_claims.checks.on_trials.sample import TrialSample
from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.draws import DrawsWithAllProperties
from pytest_claims.trials.experiments.experiment import Experiment

__tracebackhide__ = True

_KEY_LENGTH = 32  # hexadecimal digits, as in every other key


def keeping_all_properties(keyed: KeyedExperiment) -> KeyedExperiment:
    """Return a variant of the experiment whose trials leave no property out.

    It has a key of its own, so that it does not borrow the results that lack one.
    """
    key = sha([keyed.key, "with all properties"])[:_KEY_LENGTH]
    return replace(keyed, key=key, draws=DrawsWithAllProperties(keyed.draws))


def rekey_for_missing_properties(sample: TrialSample) -> dict[Experiment, KeyedExperiment]:
    """Return the keyed experiments with which to start again after `PropertyLeftOut`.

    Each experiment whose results lack a property is replaced by its `keeping_all_properties`
    variant, and the others stay as they are. If no result in the sample lacks a property, the
    author's function must have read a result of another check, which is refused.
    """
    variant_by_old_key = {}
    for keyed in sample.keyed_experiments:
        if _any_result_lacks_properties(sample, keyed):
            variant_by_old_key[keyed.key] = keeping_all_properties(keyed)
    if not variant_by_old_key:
        raise ClaimError(
            "A property was read of a result that belongs to another check. Let the functions of "
            "map and combine read only the results that they are given."
        )
    return {
        experiment: variant_by_old_key.get(keyed.key, keyed)
        for experiment, keyed in sample.keyed_of.items()
    }


def _any_result_lacks_properties(sample: TrialSample, keyed: KeyedExperiment) -> bool:
    """Tell whether a property was left out of any result of the experiment in this sample."""
    positions = range(len(sample.seeds))
    return any(sample.result_at(keyed, position).lacks_properties for position in positions)
