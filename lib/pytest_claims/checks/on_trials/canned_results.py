"""Finding an experiment whose results are canned: made beforehand, and served again and again.

The problem: an experiment that returns `rows[seed % 10]` is ten runs, however many seeds read it.
To count 64 seeds of it as 64 runs would make up evidence. The repeat can't show this, since a new
process gives the same result. Nor do ties show it, since an accuracy on 100 examples often ties.

The approach: look for a cycle, which is a number k such that the result depends only on
`seed % k`. A cycle that the sample suggests is then probed: further seeds with the same remainders
are run, and must give exactly the results that it predicts. A confirmed cycle is an error. An
experiment that picks from canned numbers at random has no cycle. It gets a note if all its results
are numbers that stand in its code or data.

A "result" here is the tuple of the operands that the check has read of one trial.

The limits: a cycle shows only if the sample has several seeds with the same remainder. Probing
runs further trials, so with `claims_verify = false` only quick experiments are searched. All the
thresholds here are judgements, which trade further trials against cycles that go unnoticed.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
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

_ResultsBySeed = dict[int, Operands]  # what the check has read of one experiment

# The search by ties takes quadratic time, and so reads only the first seeds of a sample.
_MAX_SEEDS_SEARCHED = 200
# Beyond block 0 seeds are scattered, so that a cycle longer than the sample can cause ties too.
_MAX_CYCLE_PER_SEED = 5
# The search of the whole sample tries only cycles below this, which bounds its time.
_MAX_CYCLE_OF_WHOLE_SAMPLE = 5000
# A cycle that luck would fit to the sample with less than the first chance is probed. With less
# than the second, it is believed even if the probes fail.
_CHANCE_WORTH_PROBING = 0.01
_CHANCE_BEYOND_DOUBT = 1e-9
# A cycle is confirmed by 24 trials, which are 4 for each of 6 seeds. A false one fails at once.
_SEEDS_PROBED = 6
_PROBES_PER_SEED = 4
# Among more floats than this in an experiment's code and data, a result may stand by chance.
_MAX_CONSTANTS = 200


def refuse_cycles(
    sample: TrialSample, runner: Runner, *, has_verdict: bool, may_run_slow_trials: bool
) -> None:
    """Refuse any experiment of the sample whose result depends only on `seed % k`, for some k.

    `has_verdict` says that the sample is not inconclusive. Without `may_run_slow_trials`, only
    experiments with cheap trials are searched.
    """
    for keyed in sample.keyed_experiments:
        is_cheap = _has_cheap_trials(sample, keyed)
        if not (is_cheap or may_run_slow_trials):
            continue
        results = sample.operands_by_seed(keyed)
        prober = _Prober(sample, runner, keyed)
        cycle = _find_cycle(results, prober, has_verdict=has_verdict, is_cheap=is_cheap)
        if cycle is not None:
            raise _cycle_error(keyed.experiment.text, cycle)


def notes_on_constants(sample: TrialSample) -> list[str]:
    """Return a note on each experiment that only picks among the numbers in its code or data."""
    if sample.question.resolution:
        return []  # the author has said that the metric moves in steps, so few values are expected
    return [
        _note_on_constants(keyed.experiment.text)
        for keyed in sample.keyed_experiments
        if _picks_from_constants(sample.operands_by_seed(keyed), constants=keyed.reached_floats)
    ]


@dataclass(frozen=True)
class _Prober:
    """Tests a suspected cycle of one experiment, by running seeds beyond its sample."""

    sample: TrialSample
    runner: Runner
    keyed: KeyedExperiment

    def confirms(self, results: _ResultsBySeed, cycle: int) -> bool:
        """Tell whether new seeds give exactly the results that the cycle predicts for them.

        The rarest results are tried, since they are the least likely to recur by chance.
        """
        counts = Counter(results.values())
        rarest_first = sorted(results, key=lambda seed: counts[results[seed]])
        stride = _stride_past_sample(cycle, len(results))
        for seed in rarest_first[:_SEEDS_PROBED]:
            for probe_number in range(1, _PROBES_PER_SEED + 1):
                new_seed_with_same_remainder = seed + probe_number * stride
                if self._run(new_seed_with_same_remainder) != results[seed]:
                    return False
        return True

    def _run(self, seed: int) -> Operands | None:
        """Run the experiment on one more seed, and return its operands, or None if that fails."""
        sample = self.sample
        try:
            # `observe` needs a result from every experiment. Only this one's operands are wanted,
            # so the others need not run, and their results on the first seed fill the gaps.
            results = sample.results_on(sample.seeds[0])
            results[self.keyed.key] = self.runner.run_one(self.keyed, seed)
            return sample.operands_in(self.keyed, sample.observe(seed, results))
        except (Exception, PropertyLeftOut):  # `PropertyLeftOut` is only a `BaseException`.
            return None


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


def _cycle_error(call_text: str, cycle: int) -> ClaimError:
    """Make the error for an experiment whose result depends only on `seed % cycle`."""
    return ClaimError(
        f"{call_text} serves the same few runs again and again: its result depends only on "
        f"seed % {cycle}. Counting them as further seeds would make up evidence. Let every seed "
        "do a new run. Or count each once: stored runs with recorded(...), and test examples with "
        "sampled_from(...)."
    )


def _find_cycle(
    results: _ResultsBySeed, prober: _Prober, *, has_verdict: bool, is_cheap: bool
) -> int | None:
    """Search one experiment's results for a cycle in two ways, and return the first one found.

    The first search needs a cycle that the sample has gone round often. The second also finds a
    cycle that has caused only a few ties.
    """
    if has_verdict:  # only a verdict that might be wrong is worth a search of the whole sample
        cycle = _cycle_too_good_for_luck(results, prober)
        if cycle is not None:
            return cycle
    # A single tie is often chance, and is worth probing only if that costs little.
    return _cycle_behind_ties(results, prober, min_ties=1 if is_cheap else 2)


def _cycle_too_good_for_luck(results: _ResultsBySeed, prober: _Prober) -> int | None:
    """Return the shortest cycle that fits all results, if luck can hardly explain that fit.

    New seeds must confirm the cycle too, unless the fit alone is beyond doubt. This search also
    works on a yes or no, where ties in themselves mean nothing.
    """
    cycle = _shortest_fitting_cycle(results)
    if cycle is None:
        return None
    chance = _chance_of_lucky_fit(results, cycle)
    if chance >= _CHANCE_WORTH_PROBING:
        return None
    if prober.confirms(results, cycle) or chance < _CHANCE_BEYOND_DOUBT:
        return cycle
    return None


def _shortest_fitting_cycle(results: _ResultsBySeed) -> int | None:
    """Return the shortest cycle that fits all the results, or None if there is none."""
    size = len(results)
    if not 1 < len(set(results.values())) < size:
        return None  # the results are all the same, or all different
    for cycle in range(2, min(size, _MAX_CYCLE_OF_WHOLE_SAMPLE)):
        if _fits_cycle(results, cycle):
            return cycle
    return None


def _chance_of_lucky_fit(results: _ResultsBySeed, cycle: int) -> float:
    """Return an upper bound on the chance that independent results would fit this cycle.

    30 seeds in a row fit a cycle of 10 if the last 20 repeat the first 10. For the tosses of a fair
    coin, that has a chance of 0.5 ** 20.
    """
    # Each tie would come about by luck with at most the share of the commonest result.
    commonest_share = max(Counter(results.values()).values()) / len(results)
    return commonest_share ** _count_predicted_ties(results.keys(), cycle)


def _cycle_behind_ties(all_results: _ResultsBySeed, prober: _Prober, min_ties: int) -> int | None:
    """Return the shortest confirmed cycle that explains the ties among the first seeds, or None.

    A tie is a seed with the same result as an earlier one. A cycle explains it if the two seeds
    have the same remainder: a tie of the seeds 3 and 53 is explained by a cycle of 50. A cycle is
    probed only if it fits the results, and explains half of the ties and at least `min_ties`.
    """
    results = dict(islice(all_results.items(), _MAX_SEEDS_SEARCHED))
    if not _has_suspicious_ties(results):
        return None
    ties = len(results) - len(set(results.values()))
    ties_to_explain = max(min_ties, ties / 2)
    for cycle in range(2, _MAX_CYCLE_PER_SEED * len(results)):
        if (
            _fits_cycle(results, cycle)
            and _count_predicted_ties(results, cycle) >= ties_to_explain
            and prober.confirms(results, cycle)
        ):
            return cycle
    return None


def _fits_cycle(results: _ResultsBySeed, cycle: int) -> bool:
    """Tell whether all seeds with the same `seed % cycle` have given the same result."""
    first_by_remainder: dict[int, Operands] = {}
    for seed, result in results.items():
        first = first_by_remainder.setdefault(seed % cycle, result)
        if result != first:
            return False
    return True


def _count_predicted_ties(seeds: Collection[int], cycle: int) -> int:
    """Count the seeds that have the same `seed % cycle` as an earlier one."""
    remainders = {seed % cycle for seed in seeds}
    return len(seeds) - len(remainders)


def _stride_past_sample(cycle: int, sample_size: int) -> int:
    """Return a step that leads from a seed of the sample to a new seed with the same remainder.

    The step is the first multiple of the cycle above both the size of the sample and
    `_MAX_SEEDS_SEARCHED`. With a cycle of 10 and 64 seeds it is 210, which leads from seed 3 to
    seed 213.
    """
    seeds_to_pass = max(_MAX_SEEDS_SEARCHED, sample_size)
    return cycle * (1 + seeds_to_pass // cycle)


def _picks_from_constants(results_by_seed: _ResultsBySeed, constants: Collection[float]) -> bool:
    """Tell whether an experiment seems to pick some operand's values from `constants`.

    `rng.choice([0.71, 0.74, 0.82])` does: its results tie, each is written in the code, and they
    don't look like the steps of a computed metric.
    """
    if len(constants) >= _MAX_CONSTANTS:
        return False  # among so many, a result may stand by chance
    if not _has_suspicious_ties(results_by_seed):
        return False
    for values in _distinct_values_by_operand(_finite_results(results_by_seed)):
        are_all_constants = all(value in constants for value in values)
        if are_all_constants and not _may_be_computed(values):
            return True
    return False


def _has_suspicious_ties(results_by_seed: _ResultsBySeed) -> bool:
    """Tell whether some results tie, but not all, and some operand is more than a small count.

    The results 0.713, 0.82, 0.713 are suspicious. The results 3, 4, 3 are not, since small counts
    tie by nature.
    """
    results = _finite_results(results_by_seed)
    only_some_tie = 1 < len(set(results)) < len(results)
    if not only_some_tie:
        return False
    return any(not _are_counts(values) for values in _distinct_values_by_operand(results))


def _finite_results(results: _ResultsBySeed) -> list[Operands]:
    """List the results without those that diverged, which tie at infinity but are not one run."""
    return [result for result in results.values() if np.isfinite(result).all()]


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
    are_mostly_neighbours = np.median(steps) < 1.5  # the typical gap is one step, not two
    return bool(are_whole_steps and are_mostly_neighbours)
