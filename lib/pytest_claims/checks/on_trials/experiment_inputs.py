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
# `call_digests` has each argument's digest under its name, and the function's under this one.
_FUNCTION_ENTRY = ""


def input_digests(keyed: KeyedExperiment, dependencies: Dependencies) -> dict[str, str]:
    """Return the digests for `ExperimentEntry.inputs`, or none if the call can't be digested.

    An example is {"function:train": "3fa94c01", "file:data.csv": "b07e22d5"}. `dependencies` are
    the files and the environment variables that the trials were seen to read.
    """
    if not keyed.call_digests:
        return {}
    return (
        _digests_of_call(keyed)
        | _digests_of_modules(keyed)
        | _digests_of_dependencies(dependencies)
    )


def _digests_of_call(keyed: KeyedExperiment) -> dict[str, str]:
    """Digest the function, and each argument whose value the call's text does not show in full.

    An experiment at a revision gets only the start of its commit's hash.
    """
    experiment = keyed.experiment
    if keyed.revision_call is not None:
        return {f"revision:{experiment.revision}": keyed.revision_call.commit[:_DIGEST_LENGTH]}
    digests = {f"function:{name_of(experiment.fn)}": keyed.call_digests[_FUNCTION_ENTRY]}
    for name, value in experiment.kwargs.items():
        if name in keyed.call_digests and not _is_spelt_out(value):
            digests[f"argument:{name}"] = keyed.call_digests[name]
    return {name: digest[:_DIGEST_LENGTH] for name, digest in digests.items()}


def _is_spelt_out(value: object) -> bool:
    """Tell whether the text of an argument shows all of its value, as that of a number does."""
    is_plain = value is None or type(value) in (bool, int, float, str)
    return is_plain and argument_text(value) == repr(value)


def _digests_of_modules(keyed: KeyedExperiment) -> dict[str, str]:
    """Digest, for each module of the project, the code and the globals that are used from it."""
    digests_by_module = defaultdict(list)
    for (module, name), digest in sorted(keyed.global_digests.items()):
        digests_by_module[module].append((name, digest))
    return {
        f"module:{module}": sha(digests)[:_DIGEST_LENGTH]
        for module, digests in digests_by_module.items()
    }


def _digests_of_dependencies(dependencies: Dependencies) -> dict[str, str]:
    """Digest each file and each environment variable that the trials have read."""
    digests = {}
    for name, state in sorted(dependencies.items()):
        if name.startswith("$"):  # `Dependencies` lists the variable HOME as "$HOME"
            digests[f"variable:{name.removeprefix('$')}"] = sha(state)[:_VARIABLE_DIGEST_LENGTH]
        else:
            digests[f"file:{name}"] = sha(state)[:_DIGEST_LENGTH]
    return digests
