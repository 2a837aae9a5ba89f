"""Finding an experiment that serves a few stored runs again and again.

The problem: an experiment that returns `rows[seed % 10]` is ten runs, however many seeds read it.
To count 64 seeds of it as 64 runs would make up evidence. The repeat can't show this, since a new
process gives the same result. Nor do ties show it, since an accuracy on 100 examples often ties.

The approach: look for a period, which is a number k such that the result depends only on
`seed % k`. A period that the sample suggests is then probed: further seeds with the same remainders
are run, and must give exactly the results that it predicts. A confirmed period is an error. An
experiment that picks from stored numbers at random has no period. It gets a note if all its results
are numbers that stand in its code or data.

A period here is always such a k. It has nothing to do with the periods of recorded rows in time.

The limits: a period shows only if the sample has several seeds with the same remainder. Probing
runs further trials, so with `claims_verify = false` only quick experiments are searched. All the
thresholds here are judgements, which trade further trials against periods that go unnoticed.
"""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from itertools import islice

import numpy as np

from pytest_claims.checks.on_trials.repeat_plan import CHEAP_SECONDS
from pytest_claims.checks.on_trials.sample import Operands, TrialSample
from pytest_claims.errors import ClaimError
from pytest_claims.rules.samples import Values
from pytest_claims.trials.cache.keys import KeyedExperiment
from pytest_claims.trials.experiments.properties import PropertyLeftOut
from pytest_claims.trials.scheduling.runner import Runner

__tracebackhide__ = True

_OperandsBySeed = dict[int, Operands]  # what the check has read of one experiment
_Probe = Callable[[int], Operands]  # runs that experiment on one more seed

# The search by ties takes quadratic time, and so reads only the first seeds of a sample.
_MAX_SEEDS_SEARCHED = 200
# Beyond block 0 seeds are scattered, so that a period longer than the sample can cause ties too.
_MAX_PERIOD_PER_SEED = 5
# The search of the whole sample tries only periods below this, which bounds its time.
_MAX_PERIOD_OF_WHOLE_SAMPLE = 5000
# A period that luck would fit to the sample with less than the first chance is probed. With less
# than the second, it is believed even if the probes fail.
_CHANCE_WORTH_PROBING = 0.01
_CHANCE_BEYOND_DOUBT = 1e-9
# A period is confirmed by 24 trials, which are 4 for each of 6 seeds. A false one fails at once.
_SEEDS_PROBED = 6
_PROBES_PER_SEED = 4
# Among more floats than this in an experiment's code and data, a result may stand by chance.
_MAX_CONSTANTS = 200


def refuse_periods_and_note_constants(
    sample: TrialSample, runner: Runner, has_verdict: bool, may_run_slow_trials: bool
) -> list[str]:
    """Refuse an experiment that has a period, and return notes on those that pick from constants.

    `has_verdict` says that the sample is not inconclusive, and so deserves a wider search. Without
    `may_run_slow_trials`, only experiments with cheap trials are searched for a period.
    """
    notes = []
    for keyed in sample.keyed_experiments:
        operands = sample.operands_by_seed(keyed)
        is_cheap = _has_cheap_trials(sample, keyed)
        if is_cheap or may_run_slow_trials:
            probe = partial(_run_further_seed, sample, runner, keyed)
            _refuse_period(keyed, operands, probe, has_verdict=has_verdict, is_cheap=is_cheap)
        # With `resolution=` the author has said that the metric moves in steps.
        expects_few_values = bool(sample.question.resolution)
        if not expects_few_values and _picks_from(operands, constants=keyed.reached_floats):
            notes.append(_note_on_constants(keyed.experiment.text))
    return notes


def _refuse_period(
    keyed: KeyedExperiment,
    operands: _OperandsBySeed,
    probe: _Probe,
    has_verdict: bool,
    is_cheap: bool,
) -> None:
    """Refuse the experiment if its results have a period."""
    period = _find_period(operands, probe, has_verdict=has_verdict, is_cheap=is_cheap)
    if period is not None:
        raise _period_error(keyed.experiment.text, period)


def _has_cheap_trials(sample: TrialSample, keyed: KeyedExperiment) -> bool:
    """Tell whether the experiment's trials have been quick on average."""
    return sample.seconds(keyed) / len(sample.observations) < CHEAP_SECONDS


def _note_on_constants(call_text: str) -> str:
    """Write the note for an experiment that returns only numbers from its code or data."""
    return (
        f"Every result of {call_text} is a number written in its code or data. The verdict "
        "is about choosing among those numbers. For one about new runs like them, use "
        "recorded(...)."
    )


def _period_error(call_text: str, period: int) -> ClaimError:
    """Make the error for an experiment whose result depends only on `seed % period`."""
    return ClaimError(
        f"{call_text} serves the same few runs again and again: its result depends only on "
        f"seed % {period}. Counting them as further seeds would make up evidence. Let every seed "
        "do a new run. Or count each once: stored runs with recorded(...), and test examples with "
        "sampled_from(...)."
    )


def _run_further_seed(
    sample: TrialSample, runner: Runner, keyed: KeyedExperiment, seed: int
) -> Operands:
    """Run the experiment on a seed beyond the sample, and return its operands.

    Any failure gives an empty tuple, which matches no result and so confirms no period.
    """
    try:
        # `observe` needs a result from every experiment. Only this one's operands are wanted, so
        # the others need not run, and their results on the first seed fill the gaps.
        results = sample.results_on(sample.seeds[0])
        results[keyed.key] = runner.run_one(keyed, seed)
        return sample.operands_in(keyed, sample.observe(seed, results))
    except (Exception, PropertyLeftOut):  # `PropertyLeftOut` is only a `BaseException`.
        return ()


def _find_period(
    operands: _OperandsBySeed, probe: _Probe, has_verdict: bool, is_cheap: bool
) -> int | None:
    """Return a period that is confirmed or beyond doubt, or None if two searches find none."""
    # First, if a verdict is at stake, look for a period that the whole sample shows. This works
    # on a yes or no too, where ties in themselves mean nothing.
    if has_verdict:
        period = _period_of_whole_sample(operands, probe)
        if period is not None:
            return period
    # Then try to explain any ties among the first seeds, even by a period longer than the sample.
    first_seeds = dict(islice(operands.items(), _MAX_SEEDS_SEARCHED))
    if not _has_suspicious_ties(first_seeds):
        return None
    # A single tie is often chance, and is worth probing only if that costs little.
    return _period_behind_ties(first_seeds, probe, min_ties=1 if is_cheap else 2)


def _period_of_whole_sample(operands: _OperandsBySeed, probe: _Probe) -> int | None:
    """Return the shortest period that the whole sample fits, if luck can hardly explain the fit.

    Probes must confirm the period, but one whose fit is beyond doubt stands even if they fail.
    """
    period = _shortest_fitting_period(operands)
    if period is None:
        return None
    chance = _chance_of_lucky_fit(operands, period)
    # The probes run for every unlikely fit, though they can't overrule one that is beyond doubt.
    is_confirmed = chance < _CHANCE_WORTH_PROBING and _probes_confirm(operands, period, probe)
    is_beyond_doubt = chance < _CHANCE_BEYOND_DOUBT
    return period if is_confirmed or is_beyond_doubt else None


def _shortest_fitting_period(operands: _OperandsBySeed) -> int | None:
    """Return the shortest period that fits all the results, or None if there is none."""
    size = len(operands)
    if not 1 < len(set(operands.values())) < size:
        return None  # the results are all the same, or all different
    for period in range(2, min(size, _MAX_PERIOD_OF_WHOLE_SAMPLE)):
        if _fits_period(operands, period):
            return period
    return None


def _chance_of_lucky_fit(operands: _OperandsBySeed, period: int) -> float:
    """Return at most how likely it is that results without a period would fit this one."""
    # Each tie would come about by luck with at most the share of the commonest result.
    commonest_share = max(Counter(operands.values()).values()) / len(operands)
    return commonest_share ** _count_predicted_ties(operands, period)


def _period_behind_ties(operands: _OperandsBySeed, probe: _Probe, min_ties: int) -> int | None:
    """Return the shortest period that explains half of the ties or more, and that probes confirm.

    A tie is a seed with the same result as an earlier one. The period explains it if the two seeds
    have the same remainder. At least `min_ties` ties must be explained.
    """
    ties = len(operands) - len(set(operands.values()))
    ties_to_explain = max(min_ties, ties / 2)
    for period in range(2, _MAX_PERIOD_PER_SEED * len(operands)):
        if (
            _fits_period(operands, period)
            and _count_predicted_ties(operands, period) >= ties_to_explain
            and _probes_confirm(operands, period, probe)
        ):
            return period
    return None


def _fits_period(operands: _OperandsBySeed, period: int) -> bool:
    """Tell whether all seeds with the same `seed % period` have given the same result."""
    first_by_remainder: dict[int, Operands] = {}
    for seed, result in operands.items():
        first = first_by_remainder.setdefault(seed % period, result)
        if result != first:
            return False
    return True


def _count_predicted_ties(seeds: Collection[int], period: int) -> int:
    """Count the seeds that have the same `seed % period` as an earlier one."""
    remainders = {seed % period for seed in seeds}
    return len(seeds) - len(remainders)


def _probes_confirm(operands: _OperandsBySeed, period: int, probe: _Probe) -> bool:
    """Tell whether new seeds give exactly the results that the period predicts for them.

    The rarest results are tried, since they are the least likely to recur by chance.
    """
    counts = Counter(operands.values())
    rarest_first = sorted(operands, key=lambda seed: counts[operands[seed]])
    stride = _stride_past_sample(period, len(operands))
    for seed in rarest_first[:_SEEDS_PROBED]:
        for strides in range(1, _PROBES_PER_SEED + 1):
            if probe(seed + strides * stride) != operands[seed]:
                return False
    return True


def _stride_past_sample(period: int, sample_size: int) -> int:
    """Return a number to add to a seed, to get a later one with the same remainder.

    It is a multiple of the period, and is larger than both `sample_size` and `_MAX_SEEDS_SEARCHED`,
    since the seeds may be consecutive. The search by ties counts only the seeds that it searches,
    so in a longer sample its probes may land on seeds that the check has read.
    """
    seeds_to_pass = max(_MAX_SEEDS_SEARCHED, sample_size)
    return period * (1 + seeds_to_pass // period)


def _picks_from(results_by_seed: _OperandsBySeed, constants: Collection[float]) -> bool:
    """Tell whether some operand only ever takes values from `constants`, and repeats them.

    `constants` are the floats in the experiment's code and data. Evenly spaced values don't count,
    since 0.25, 0.5 and 0.75 may well be both computed shares and constants.

    The answer is no if there are so many constants that a result may match one by chance, or if the
    results have no suspicious ties.
    """
    if len(constants) >= _MAX_CONSTANTS or not _has_suspicious_ties(results_by_seed):
        return False
    for values in _distinct_values_by_operand(_finite_results(results_by_seed)):
        if not _may_be_computed(values) and all(value in constants for value in values):
            return True
    return False


def _has_suspicious_ties(operands: _OperandsBySeed) -> bool:
    """Tell whether some results tie, but not all, and they are not just small counts."""
    results = _finite_results(operands)
    only_some_tie = 1 < len(set(results)) < len(results)
    if not only_some_tie:
        return False
    # Small counts tie by nature.
    return not all(_are_counts(values) for values in _distinct_values_by_operand(results))


def _finite_results(operands: _OperandsBySeed) -> list[Operands]:
    """List the results without those that diverged, which tie at infinity but are not one run."""
    return [result for result in operands.values() if np.isfinite(result).all()]


def _distinct_values_by_operand(results: list[Operands]) -> list[Values]:
    """Return the sorted distinct values of each operand.

    The results (0.7, 2.5), (0.4, 2.5) and (0.7, 2.5) give [[0.4, 0.7], [2.5]].
    """
    by_operand = np.array(list(set(results))).T  # a row for each operand
    return [np.unique(row) for row in by_operand]


def _are_counts(values: Values) -> bool:
    """Tell whether sorted distinct values are whole numbers close together, such as 3, 4, 6, 7."""
    are_whole = (values % 1 == 0).all()
    return bool(are_whole and (np.diff(values) <= 2).all())


def _may_be_computed(values: Values) -> bool:
    """Tell whether sorted distinct values may well be computed, and not picked from constants.

    That is so if they lie on a grid with few gaps, as the shares 0.91, 0.92, 0.93 and 0.95 do.
    """
    if len(values) == 1:
        return True  # an operand that never varies shows no picking
    if len(values) == 2:
        return False  # any two values lie on some grid, which shows nothing
    gaps = np.diff(values)
    steps = gaps / gaps.min()  # each gap in steps of the grid, where 1 is between neighbours
    are_whole_steps = np.allclose(steps, steps.round())
    are_mostly_neighbours = np.median(steps) < 1.5
    return bool(are_whole_steps and are_mostly_neighbours)
