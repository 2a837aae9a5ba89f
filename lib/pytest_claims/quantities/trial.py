"""`trial`: an experiment as a quantity. Most checks compare quantities that are made here."""

from collections.abc import Callable

from pytest_claims.quantities.quantity import Quantity, quantity_of_input
from pytest_claims.trials.experiments.experiment import Experiment

__tracebackhide__ = True


def trial(fn: Callable[..., object], /, **kwargs: object) -> Quantity:
    """Make the quantity whose value on each seed is ``fn(seed=seed, **kwargs)``.

    Nothing runs yet. A verb of `Claim` later calls the function on as many seeds as it needs, in
    another process. Both sides of a check get the same seeds, so noise that they share cancels.

    Parameters
    ----------
    fn : callable
        The experiment: a function that takes the keyword `seed`, or what `command` returns. It
        returns a number, a bool, or dicts, lists, arrays, dataclasses or named tuples of them. It
        must build its model and its random generators itself, so that no trial affects another.
    **kwargs
        The experiment's other arguments. They are deep-copied now, and again for each trial.
        Placeholders may stand anywhere inside them: `SEED`, `SEEDS(n)`, `FOLDER`, or an example
        from `sampled_from`. With `SEED` or `SEEDS`, the keyword `seed` is not passed. With an
        example, it is passed only if the function names it.

    Returns
    -------
    Quantity
        The experiment's whole result. Pick a part of it with ``quantity["accuracy"]``.

    Raises
    ------
    ClaimError
        If `fn` is no function, can't be called with these keywords, or has no way to get its seed.

    See Also
    --------
    recorded : For runs that were done earlier.

    Notes
    -----
    A result may hold up to 2,000,000 values. It is converted on its way to the check:

    - Whatever has ``__array__`` or ``__float__`` becomes a numpy array or a Python number. That
      covers a tensor, a JAX array and a ``Decimal``. An array of one element serves as a number.
    - Namespaces and pandas Series work too. Two Series are combined by label, and must have the
      same labels.
    - Any other field, such as a fitted model, is ignored. It is an error only if a check reads it.
    - A dataclass or a named tuple keeps its fields and its public properties, but not its methods.
      Read them by key or as attributes.

    The trial computes those properties, so they should change nothing. A property that raises is an
    error only if a check reads it. A slow or huge one is left out of later trials. If a check reads
    it after all, those trials are run again.

    Examples
    --------
    >>> import random
    >>> from pytest_claims import Session, trial
    >>> def train(seed, rate):
    ...     return {"accuracy": random.Random(seed).gauss(0.8 + rate, 0.01)}
    >>> accuracy = trial(train, rate=0.1)["accuracy"]
    >>> accuracy
    train(rate=0.1)['accuracy']
    >>> with Session() as session:
    ...     session.claim("The accuracy is above 85%.").greater(accuracy, 0.85).verdict
    'supported'
    """
    experiment = Experiment.from_call(fn, kwargs)
    return quantity_of_input(experiment, experiment.text)
