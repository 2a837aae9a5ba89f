"""Statistical tests over seeds, for pytest.

A claim is a test that states something about a random experiment, such as a training run. It passes
only on evidence: each check runs seeds until it can say "supported" or "refuted", with a known
chance of being wrong.

Quantities are lazy values, with one number for each seed, example or recorded row:

    trial           an experiment, which is a function of a seed
    command         a script, to give to `trial` in place of a function
    recorded        runs that were done earlier, from a file or a DataFrame
    metric          a score of a whole test set, such as F1
    across          a mean over several tasks
    best_of         the best of several candidates, chosen on seeds that no check reads
    slope           the least-squares slope of a quantity against a setting
    combine         any function of other quantities; see `Quantity` for arithmetic

Placeholders stand in the arguments of `trial` until a trial fills them in:

    SEED            the seed, for an experiment that takes it under another name
    SEEDS           a batch of seeds
    FOLDER          a new, empty folder
    sampled_from    one example after another

The verbs are the methods of `Claim`: `greater`, `less`, `equal`, `usually`, `reproduces`,
`measure`, `table` and `curve`. A test gets a `Claim` as the fixture `claim`, and a script gets one
from a `Session`. They raise `CheckFailed` for a check that does not hold, and `ClaimError` for
misuse.

`Quantity`, `RecordedRuns`, `Command`, `Placeholder`, `Check`, `Table`, `Cell`, `Curve` and `Record`
are the types of what all these return.

Examples
--------
>>> import random
>>> from pytest_claims import Session, trial
>>> def accuracy(seed, width):
...     return random.Random(seed + width).gauss(0.8 + width / 1000, 0.01)
>>> def test_wide_is_better(claim):
...     claim.greater(trial(accuracy, width=100), trial(accuracy, width=10), by=0.01)

pytest runs such a test and writes a report. Without pytest:

>>> with Session() as session:
...     test_wide_is_better(session.claim("The wide network gains over a point."))
>>> session.record.claims[0].verdict
'supported'
"""

# To read the source, start with `quantities/trial.py` and `checks/claim.py`. docs/development.md
# has the layers and the way of a check through them.
#
# pytest imports this package in every project, so numpy must not load until a claim needs it. Each
# public name is therefore imported on first use, and is listed three times: in the imports that
# only type checkers run, in `__all__`, and in `_MODULE_OF_NAME`. A test keeps the three in step.

from importlib import import_module
from typing import TYPE_CHECKING

from pytest_claims.version import __version__ as __version__

if TYPE_CHECKING:
    from pytest_claims.checks.claim import Claim
    from pytest_claims.checks.curves.returned import Curve
    from pytest_claims.checks.returned import ReturnedCell as Cell
    from pytest_claims.checks.returned import ReturnedCheck as Check
    from pytest_claims.checks.returned import Table
    from pytest_claims.errors import CheckFailed, ClaimError
    from pytest_claims.quantities.best_of import best_of
    from pytest_claims.quantities.quantity import Quantity, combine
    from pytest_claims.quantities.recorded import RecordedRuns, recorded
    from pytest_claims.quantities.slope import slope
    from pytest_claims.quantities.summaries import across, metric
    from pytest_claims.quantities.trial import trial
    from pytest_claims.record import Record
    from pytest_claims.session import Session
    from pytest_claims.trials.experiments.command import Command, command
    from pytest_claims.trials.experiments.examples import sampled_from
    from pytest_claims.trials.experiments.placeholders import FOLDER, SEED, SEEDS, Placeholder

__all__ = [
    "FOLDER",
    "SEED",
    "SEEDS",
    "Cell",
    "Check",
    "CheckFailed",
    "Claim",
    "ClaimError",
    "Command",
    "Curve",
    "Placeholder",
    "Quantity",
    "Record",
    "RecordedRuns",
    "Session",
    "Table",
    "across",
    "best_of",
    "combine",
    "command",
    "metric",
    "recorded",
    "sampled_from",
    "slope",
    "trial",
]

_MODULE_OF_NAME = {
    "FOLDER": "trials.experiments.placeholders",
    "SEED": "trials.experiments.placeholders",
    "SEEDS": "trials.experiments.placeholders",
    "Cell": "record",  # at run time, `ReturnedCell` is simply this class
    "Check": "record",  # and `ReturnedCheck` is this one
    "CheckFailed": "errors",
    "Claim": "checks.claim",
    "ClaimError": "errors",
    "Command": "trials.experiments.command",
    "Curve": "checks.curves.returned",
    "Placeholder": "trials.experiments.placeholders",
    "Quantity": "quantities.quantity",
    "Record": "record",
    "RecordedRuns": "quantities.recorded",
    "Session": "session",
    "Table": "checks.returned",
    "across": "quantities.summaries",
    "best_of": "quantities.best_of",
    "combine": "quantities.quantity",
    "command": "trials.experiments.command",
    "metric": "quantities.summaries",
    "recorded": "quantities.recorded",
    "sampled_from": "trials.experiments.examples",
    "slope": "quantities.slope",
    "trial": "quantities.trial",
}


def __dir__() -> list[str]:
    """List the public names, including those that have not been imported yet."""
    special_names = [name for name in globals() if name.startswith("__")]
    return [*__all__, *special_names]


if not TYPE_CHECKING:  # a type checker that saw this function would accept any misspelt name

    def __getattr__(name: str) -> object:
        """Import a public name from its module."""
        if name not in _MODULE_OF_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(f"{__name__}.{_MODULE_OF_NAME[name]}")
        return getattr(module, name)
