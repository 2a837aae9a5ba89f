"""Replaying one seed of a check, for `--claims-replay`.

A replay decides nothing. It runs the seed's trials in the claim's own process, where a debugger
works, and shows what they return.
"""

import reprlib
from collections.abc import Iterator

from pytest_claims.checks.on_trials.sample import TrialSample
from pytest_claims.checks.question import Question
from pytest_claims.trials.engine import Engine
from pytest_claims.trials.scheduling.result_buffer import ResultBuffer
from pytest_claims.trials.scheduling.runner import Runner

__tracebackhide__ = True

# How much of a large result is shown, which is enough to recognise it by.
_MAX_ITEMS = 30
_MAX_CHARACTERS = 400


def replay_seed(
    engine: Engine, question: Question, seed: int, buffer: ResultBuffer, producer: str
) -> Iterator[str]:
    """Run the question's trials on one seed, whatever is stored, and yield the lines to show.

    There is a line for the example, if any, one for each result, and one for the check's value.
    `buffer` has what the claim's earlier checks have replayed, which is not run or shown again.
    `producer` marks the new results, which are added to `buffer`.
    """
    # The keys need no call name: in a key it only decides who may borrow a result, and a replay
    # borrows none. The runner does get the real one, with which it marks the new results.
    keyed_of = engine.key_experiments(
        question.experiments, call_name="", has_fixed_seeds=question.has_fixed_seeds
    )
    sample = TrialSample(question, keyed_of, buffer, engine.settings.run_id)
    with Runner(engine, sample.keyed_experiments, producer) as runner:
        for number, keyed in enumerate(sample.keyed_experiments):
            if buffer.seeds(keyed):  # an earlier check has replayed this experiment
                continue
            draw = keyed.draws[seed]
            is_first_experiment = number == 0
            if draw.is_example and is_first_experiment:  # all get the same example, so show it once
                yield f"{draw.label} = {_abridged(draw.example)}"
            result = runner.run_one(keyed, seed)
            buffer.add(keyed, seed, result)
            yield f"{keyed.experiment.text} = {_abridged(result.value())}"
    yield _line_on_value(sample, seed)


def _line_on_value(sample: TrialSample, seed: int) -> str:
    """Write the line with the check's value on the seed, such as "greater: a - b = 0.25"."""
    observation = sample.observe(seed, sample.results_on(seed))
    difference = " - ".join(str(side) for side in sample.question.sides)
    return f"{sample.question.verb}: {difference} = {observation.value!r}"


def _abridged(value: object) -> str:
    """Return the value's `repr`, with long containers and strings cut short."""
    formatter = reprlib.Repr()
    formatter.maxlist = formatter.maxdict = formatter.maxtuple = _MAX_ITEMS
    formatter.maxother = formatter.maxstring = _MAX_CHARACTERS
    return formatter.repr(value)
