"""Which trials are repeated, where each process is slow to start and so takes several."""

from types import SimpleNamespace

import pytest

from pytest_claims.checks.on_trials.repeat_plan import RepeatPlanner, SetUps
from pytest_claims.checks.on_trials.sample import TrialOrigin


@pytest.mark.parametrize(
    ("is_on_examples", "turns_by_process"),
    [
        (False, [[19, 17, 15, 13, 11, 0], [18, 16, 14, 12, 10]]),
        (True, [[19, 18, 17, 16, 0]]),
    ],
)
def test_the_first_trial_displaces_another_only_on_examples(is_on_examples, turns_by_process):
    trials = [TrialOrigin("this call", "one process", turn, False, [turn]) for turn in range(20)]
    sample = SimpleNamespace(
        origins=lambda keyed: trials,
        seconds=lambda keyed: 1.0,
        observations=[SimpleNamespace(value=1.0)] * 20,
    )
    new_interpreters = SimpleNamespace(repeat_starts_slowly=True, repeats_locally=True)
    runner = SimpleNamespace(
        backend_of=lambda keyed: new_interpreters, paths_written_by=lambda keyed: []
    )
    keyed = SimpleNamespace(is_on_examples=is_on_examples)

    plan = RepeatPlanner(keyed, sample, runner, SetUps(None, "this call"), repeats_needed=10).plan()

    assert [[trial.turn for trial in repeat.trials] for repeat in plan] == turns_by_process
