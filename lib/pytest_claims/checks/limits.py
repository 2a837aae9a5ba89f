"""Sets a question's alpha and its numbers of seeds, from the verb's keywords and the settings.

For each of them, the command line beats a check's own keyword, which beats the configuration.

A check is sequential if it can be: it reads seed after seed and stops when it has its answer. It
takes one look at a size fixed beforehand if the author gives `seeds=`, or if it reads recorded runs
or a summary that has no value on each seed.
"""

from dataclasses import dataclass, replace

from pytest_claims.checks.question import Question
from pytest_claims.checks.verb_arguments import as_plain_number
from pytest_claims.errors import ClaimError
from pytest_claims.quantities.base import constant_value
from pytest_claims.quantities.inputs import Candidates, inputs_of
from pytest_claims.quantities.values import is_whole
from pytest_claims.rules.samples import FIRST_LOOK
from pytest_claims.seeds import MAX_SEEDS
from pytest_claims.settings import SETTING_TYPES, Settings
from pytest_claims.trials.experiments.examples import ExampleList

# A judgement: a larger budget decides smaller effects, and makes an inconclusive check cost more.
DEFAULT_BUDGET = 128

# The t rule can't allow for a failure that its sample has not met, so it reads this many seeds
# before it supports a mean. 30 seeds miss a failure of one run in ten 4% of the time.
SEEDS_BEFORE_SUPPORT = 30
# Where the claim is that there is no harm, failures are the point. 64 miss that one 0.1% of times.
SEEDS_BEFORE_SUPPORT_OF_NO_HARM = 64
# On examples, one failure in twenty is ordinary. 128 miss it 0.14% of the time.
EXAMPLES_BEFORE_SUPPORT = 128


@dataclass(frozen=True)
class RequestedLimits:
    """The keywords of these names that a verb was given, not yet checked. None is "not given"."""

    alpha: float | None = None
    min_seeds: int | None = None
    max_seeds: int | None = None
    seeds: int | None = None

    @property
    def sequential_keywords(self) -> dict[str, int]:
        """Those of `min_seeds` and `max_seeds` that were given, by name."""
        counts = {"min_seeds": self.min_seeds, "max_seeds": self.max_seeds}
        return {name: count for name, count in counts.items() if count is not None}


def with_limits(question: Question, requested: RequestedLimits, settings: Settings) -> Question:
    """Return the question with its alpha and its numbers of seeds set, or refuse the keywords.

    This serves `greater`, `less`, `equal` and `usually`. In `settings`, a `forced_...` value comes
    from the command line, and the plain one from the configuration.
    """
    # A test of a mean must have two sides, even if the second is only the number 0. Later steps
    # look for that number, and widen the interval in case the first side's values are skewed.
    assert question.verb == "usually" or len(question.sides) == 2, "Give a mean the second side 0."
    _refuse_out_of_range(requested)
    alpha = settings.forced_alpha or requested.alpha or settings.alpha
    question = replace(question, alpha=float(alpha))
    can_read_seed_by_seed = question.is_by_seed  # recorded runs and metrics are read all at once
    if requested.seeds is not None or not can_read_seed_by_seed:
        return _with_one_look(question, requested)
    return _with_sequential_limits(question, requested, settings)


def as_measurement(question: Question, seeds: int | None) -> Question:
    """Fix the size of a measurement's sample, from the author's `seeds=` if that is given.

    Without `seeds=`, a list of examples is read whole, and so are recorded runs. Trials on plain
    seeds have no natural end, and are refused.
    """
    if seeds is None:
        if question.examples is not None:
            seeds = _size_of_whole_list(question.examples)
        elif _needs_number_of_seeds(question):
            raise ClaimError("A measurement needs its number of seeds beforehand, as in seeds=30.")
    return _with_one_look(question, RequestedLimits(seeds=seeds))


def _size_of_whole_list(examples: ExampleList) -> int:
    """Return how many examples a measurement reads of a whole list. Refuse a list of one."""
    if examples.observation_count < 2:
        raise ClaimError(f"The list has one {examples.noun}, and a range needs two.")
    return min(examples.observation_count, MAX_SEEDS)


def _needs_number_of_seeds(question: Question) -> bool:
    """Tell whether only `seeds=` can say how many trials this measurement is to run."""
    if question.summaries and not question.is_by_seed:
        # A summary such as a mean across tasks may get its size from the tasks themselves, each of
        # which can be a list of examples that is read whole.
        return False
    return bool(question.experiments)  # recorded runs have none


def _refuse_out_of_range(requested: RequestedLimits) -> None:
    """Refuse an `alpha`, `min_seeds` or `max_seeds` that the setting of that name would refuse."""
    alpha = requested.alpha
    setting = SETTING_TYPES["alpha"]
    if alpha is not None and not setting.accepts(as_plain_number("alpha", alpha)):
        raise ClaimError(f"The argument alpha must be {setting.description}, not {alpha!r}.")
    for name, count in requested.sequential_keywords.items():
        setting = SETTING_TYPES[name]
        if not is_whole(count) or not setting.accepts(count):
            raise ClaimError(f"The argument {name} must be {setting.description}, not {count!r}.")


def _with_sequential_limits(
    question: Question, requested: RequestedLimits, settings: Settings
) -> Question:
    """Set the budget, `min_seeds` and the seeds before support. The budget caps the other two."""
    min_seeds = settings.forced_min_seeds or requested.min_seeds or settings.min_seeds
    max_seeds = settings.forced_max_seeds or requested.max_seeds or settings.max_seeds
    budget = _budget(question, min_seeds, max_seeds)
    if min_seeds:
        min_seeds = min(int(min_seeds), budget)
    return replace(
        question,
        min_seeds=min_seeds,
        max_seeds=budget,
        seeds_before_support=_seeds_before_support(question, min_seeds, budget),
    )


def _seeds_before_support(question: Question, min_seeds: int | None, budget: int) -> int | None:
    """Return how many seeds the check must read before it may say "supported".

    The wait gives a rare failure the chance to turn up, which the t rule could not allow for
    otherwise. Return None if the check has another rule, and so need not wait.
    """
    if question.verb == "usually" or question.bounds:
        return None  # the rule for values within known bounds allows for rare failures by itself
    seed_count = min_seeds or _default_seeds_before_support(question)
    seed_count = max(seed_count, FIRST_LOOK)  # the t rule gives no verdict on fewer seeds than this
    return min(seed_count, budget)


def _budget(question: Question, min_seeds: int | None, max_seeds: int | None) -> int:
    """Return the most seeds that the check may read: `max_seeds`, or else a default.

    On examples, the default is the whole list, and even `max_seeds` can't go beyond the list.
    """
    if question.examples is not None:
        limit = max_seeds or MAX_SEEDS
        return int(min(limit, question.examples.observation_count))
    if max_seeds:
        return int(max_seeds)
    return int(max(DEFAULT_BUDGET, min_seeds or 0))  # the default grows to hold `min_seeds`


def _default_seeds_before_support(question: Question) -> int:
    """Return how many seeds a mean needs for support, where the author has set no `min_seeds`."""
    if question.examples is not None:
        return EXAMPLES_BEFORE_SUPPORT
    if _claims_no_harm(question):
        return SEEDS_BEFORE_SUPPORT_OF_NO_HARM
    return SEEDS_BEFORE_SUPPORT


def _claims_no_harm(question: Question) -> bool:
    """Tell whether the check only claims that one experiment is "no worse" or "about the same".

    Such a check would hold even if both experiments gave the same results. Examples are
    `equal(a, b, within=0.01)`, `greater(a, b, by=-0.01)` and `greater(a - b, -0.01)`.
    """
    low, high = question.region
    if low < 0 < high:  # as in the first two examples: equal sides would satisfy the check
        return True
    # In the third example, the author has put both experiments into one side.
    return _reads_several_experiments(question) and low < _difference_in_a_tie(question) < high


def _difference_in_a_tie(question: Question) -> float:
    """Return what the first side less the second would be if the experiments gave equal results.

    A side that varies, such as `a - b`, is then taken to be 0, and a plain number keeps its value.
    So for `greater(a - b, -0.01)` the sides are 0 and -0.01, and the result is 0.01.
    """
    # `constant_value` is None for a side that varies.
    first, second = (constant_value(side) or 0.0 for side in question.sides)
    return first - second


def _reads_several_experiments(question: Question) -> bool:
    """Tell whether the check may read more than one experiment on each seed, as `a - b` does."""
    first_input, *other_inputs = inputs_of(question.sides)
    if isinstance(first_input, Candidates) and not other_inputs:
        # The only input is a `best_of`. It has an experiment for each candidate, but the check
        # reads only the winner. So what counts is whether any one candidate has several.
        candidates = first_input.parts
        return any(len(candidate.experiments) > 1 for candidate in candidates)
    return len(question.experiments) > 1


def _with_one_look(question: Question, requested: RequestedLimits) -> Question:
    """Make the question one whose rule is asked just once, on a sample of a fixed size.

    That size is `seeds=` if the question runs trials. Recorded runs and the tasks of a summary have
    a size of their own.
    """
    if not question.experiments:  # there are only recorded runs, and all of them count
        _refuse_counts_for_recorded_runs(requested)
        return replace(question, one_look=True)
    if requested.seeds is not None:
        _refuse_unfit_seeds(question, requested.seeds, requested)
        return replace(question, one_look=True, max_seeds=int(requested.seeds))
    if question.summaries:  # each task on examples reads its whole list
        return replace(question, one_look=True)
    # Without `seeds=` or a summary, trials get one look only if they stand against recorded runs.
    raise ClaimError("To compare trials with recorded runs, say how many to run, as in seeds=5.")


def _refuse_unfit_seeds(question: Question, seeds: int, requested: RequestedLimits) -> None:
    """Refuse a `seeds=` that is out of range, or that comes with `min_seeds` or `max_seeds`."""
    if not is_whole(seeds) or not 2 <= seeds <= MAX_SEEDS:
        raise ClaimError(
            f"The argument seeds must be how many to run, from 2 to {MAX_SEEDS}, not {seeds!r}."
        )
    sequential_keywords = list(requested.sequential_keywords)
    if sequential_keywords:
        raise ClaimError(
            f"The keyword seeds= is the exact number, and {sequential_keywords[0]}= is for a check "
            "that stops by itself. Give one of them."
        )
    if question.examples is not None and seeds > question.examples.observation_count:
        raise ClaimError(
            f"The keyword seeds={seeds} asks for more than the list's "
            f"{question.examples.observation_count:,} "
            f"{question.examples.noun}s, and none is read twice."
        )


def _refuse_counts_for_recorded_runs(requested: RequestedLimits) -> None:
    """Refuse `seeds`, `min_seeds` and `max_seeds` on a check that runs no trials."""
    keywords = list(requested.sequential_keywords)
    if requested.seeds is not None:
        keywords.insert(0, "seeds")
    if keywords:
        raise ClaimError(f"All recorded runs count, so {keywords[0]}= has no use here.")
