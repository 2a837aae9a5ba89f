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
    # A mean against a constant gets a wider interval, in case its values are skewed. The check
    # finds that constant among its sides, so even a 0 must be given as a side.
    assert question.verb == "usually" or len(question.sides) == 2, "Give a mean the second side 0."
    _refuse_out_of_range(requested)
    alpha = settings.forced_alpha or requested.alpha or settings.alpha
    question = replace(question, alpha=float(alpha))
    can_read_seed_by_seed = question.is_by_seed  # recorded runs and metrics are read all at once
    if requested.seeds is not None or not can_read_seed_by_seed:
        return _with_one_look(question, requested)
    return _with_sequential_limits(question, requested, settings)


def as_measurement(question: Question, seeds: int | None) -> Question:
    """Return the question as one look: at `seeds` seeds, or else at all its examples or rows."""
    if seeds is None and question.examples is not None:
        seeds = _size_of_whole_list(question.examples)
    if seeds is None:
        _refuse_if_seeds_are_needed(question)
    return _with_one_look(question, RequestedLimits(seeds=seeds))


def _size_of_whole_list(examples: ExampleList) -> int:
    """Return how many examples a measurement reads of a whole list. Refuse a list of one."""
    if examples.count < 2:
        raise ClaimError(f"The list has one {examples.noun}, and a range needs two.")
    return min(examples.count, MAX_SEEDS)


def _refuse_if_seeds_are_needed(question: Question) -> None:
    """Refuse a measurement that has no `seeds=`, if nothing else can say how many trials to run."""
    if question.summaries and not question.is_by_seed:
        return  # its tasks may be on lists of examples, each of which is read whole
    if question.experiments:
        raise ClaimError("A measurement needs its number of seeds beforehand, as in seeds=30.")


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
    """Return how many seeds support must wait for, or None if it need not wait."""
    if question.verb == "usually" or question.bounds:
        return None  # their rule is exact, and so needs no wait for a rare failure
    wanted = min_seeds or _default_seeds_before_support(question)
    needed = max(wanted, FIRST_LOOK)  # the t rule gives no verdict on fewer
    return min(needed, budget)


def _budget(question: Question, min_seeds: int | None, max_seeds: int | None) -> int:
    """Return the most seeds that the check may read: `max_seeds`, or else a default."""
    if question.examples is not None:  # the default is the whole list, which is also the limit
        return int(min(max_seeds or MAX_SEEDS, question.examples.count))
    return int(max_seeds or max(DEFAULT_BUDGET, min_seeds or 0))


def _default_seeds_before_support(question: Question) -> int:
    """Return how many seeds a mean needs for support, where the author has set no `min_seeds`."""
    if question.examples is not None:
        return EXAMPLES_BEFORE_SUPPORT
    if _claims_no_harm(question):
        return SEEDS_BEFORE_SUPPORT_OF_NO_HARM
    return SEEDS_BEFORE_SUPPORT


def _claims_no_harm(question: Question) -> bool:
    """Tell whether the check would hold of two experiments that give the same results.

    It would for `equal(a, b, within=0.01)` and `greater(a, b, by=-0.01)`, and also for
    `greater(a - b, -0.01)`, in which the author has done the subtraction.
    """
    low, high = question.region
    if low < 0 < high:  # a difference of 0 between the sides is as claimed
        return True
    return _compares_experiments(question) and low < _mean_if_experiments_tie(question) < high


def _mean_if_experiments_tie(question: Question) -> float:
    """Return the first side less the second, taking a side such as `a - b` to be 0.

    For `greater(a - b, -0.01)`, that is 0 less -0.01.
    """
    first, second = (constant_value(side) or 0.0 for side in question.sides)
    return first - second


def _compares_experiments(question: Question) -> bool:
    """Tell whether the check reads several experiments. A `best_of` counts as one candidate."""
    first_input, *other_inputs = inputs_of(question.sides)
    if isinstance(first_input, Candidates) and not other_inputs:
        return any(len(candidate.experiments) > 1 for candidate in first_input.parts)
    return len(question.experiments) > 1


def _with_one_look(question: Question, requested: RequestedLimits) -> Question:
    """Return the question as one look, at a sample whose size is fixed beforehand.

    - With no trials, the sample is all that is recorded, and any number of seeds is refused.
    - A summary without `seeds=` leaves the size to its tasks.
    - Any other question reads exactly `seeds=` seeds, and is refused without that keyword.
    """
    seeds = requested.seeds
    if not question.experiments:
        _refuse_counts_for_recorded_runs(requested)
        return replace(question, one_look=True)
    if seeds is None and question.summaries:
        return replace(question, one_look=True)  # a task on examples reads its whole list
    if seeds is None:  # trials alone would have been sequential, so the other side is recorded
        raise ClaimError(
            "To compare trials with recorded runs, say how many to run, as in seeds=5."
        )
    _refuse_unfit_seeds(question, seeds, requested)
    return replace(question, one_look=True, max_seeds=int(seeds))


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
    if question.examples is not None and seeds > question.examples.count:
        raise ClaimError(
            f"The keyword seeds={seeds} asks for more than the list's {question.examples.count:,} "
            f"{question.examples.noun}s, and none is read twice."
        )


def _refuse_counts_for_recorded_runs(requested: RequestedLimits) -> None:
    """Refuse `seeds`, `min_seeds` and `max_seeds` on a check that runs no trials."""
    keywords = list(requested.sequential_keywords)
    if requested.seeds is not None:
        keywords.insert(0, "seeds")
    if keywords:
        raise ClaimError(f"All recorded runs count, so {keywords[0]}= has no use here.")
