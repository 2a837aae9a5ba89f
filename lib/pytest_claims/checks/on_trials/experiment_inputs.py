"""Digesting what an experiment depends on, so that a history can say which part has changed.

The record shows an experiment as a call, such as `train(rate=0.1, data=<ndarray of shape (9, 2)>)`.
That text stays the same if the function is edited, or if the array or a file gets other content. So
the record also keeps a short digest of each such input. No verdict rests on these digests.
"""

from collections import defaultdict

from pytest_claims.digest import sha
from pytest_claims.trials.cache.dependencies import Dependencies
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.call_text import argument_text, name_of

_DIGEST_LENGTH = 8
# A variable may hold a password, and records are published. So short a digest fits very many
# guesses, and still misses only one change in 65,536.
_VARIABLE_DIGEST_LENGTH = 4


def input_digests(keyed: KeyedExperiment, read_states: Dependencies) -> dict[str, str]:
    """Return the digests for `ExperimentEntry.inputs`, or none if the call can't be digested.

    `read_states` are the states of the files and the variables that its trials were seen to read.
    """
    if not keyed.call_digests:
        return {}
    return _of_call(keyed) | _of_modules(keyed) | _of_reads(read_states)


def _of_call(keyed: KeyedExperiment) -> dict[str, str]:
    """Digest the function and each argument that is not spelt out. A revision has its commit."""
    experiment = keyed.experiment
    if keyed.revision_call is not None:
        return {f"revision:{experiment.revision}": keyed.revision_call.commit[:_DIGEST_LENGTH]}
    digests = {f"function:{name_of(experiment.fn)}": keyed.call_digests[""]}
    for name, value in experiment.kwargs.items():
        if name in keyed.call_digests and not _is_spelt_out(value):
            digests[f"argument:{name}"] = keyed.call_digests[name]
    return {name: digest[:_DIGEST_LENGTH] for name, digest in digests.items()}


def _is_spelt_out(value: object) -> bool:
    """Tell whether the text of an argument shows all of its value, as that of a number does."""
    is_plain = value is None or type(value) in (bool, int, float, str)
    return is_plain and argument_text(value) == repr(value)


def _of_modules(keyed: KeyedExperiment) -> dict[str, str]:
    """Digest, for each module of the project, the code and the globals that are used from it."""
    digests_by_module = defaultdict(list)
    for (module, name), digest in sorted(keyed.global_digests.items()):
        digests_by_module[module].append((name, digest))
    return {
        f"module:{module}": sha(digests)[:_DIGEST_LENGTH]
        for module, digests in digests_by_module.items()
    }


def _of_reads(read_states: Dependencies) -> dict[str, str]:
    """Digest the state of each file, and of each environment variable, which is named "$NAME"."""
    digests = {}
    for name, state in sorted(read_states.items()):
        if name.startswith("$"):
            digests[f"variable:{name.removeprefix('$')}"] = sha(state)[:_VARIABLE_DIGEST_LENGTH]
        else:
            digests[f"file:{name}"] = sha(state)[:_DIGEST_LENGTH]
    return digests
