"""`claim.curve`: its points from trials and from recorded runs, and what it refuses."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from experiments import normal
from pytest_claims import ClaimError, Curve, across, best_of, recorded, sampled_from, trial
from pytest_claims.checks.curves.request import MAX_LINES, MAX_POINTS

SHARED_GENERATOR = np.random.default_rng(0)


def losses(*, seed, epochs=5):
    return np.random.default_rng(seed).normal(1 / np.arange(1, epochs + 1), 0.1)


def blows_up(*, seed):
    """Diverges in the last two epochs on the seeds 0 and 1."""
    return [3.0 + seed, 2.0 + seed, *({0: [math.nan] * 2, 1: [math.inf] * 2}.get(seed, [1.0] * 2))]


def leaks_into_the_tail(*, seed):
    head = np.random.default_rng(seed).normal(0, 1000, 30)
    return [*head, *SHARED_GENERATOR.normal(0, 0.001, 10), 0.0]


def t_band(values):
    return stats.t.interval(0.95, len(values) - 1, np.mean(values, axis=0), stats.sem(values))


def make_log(steps_by_seed=None, **columns):
    rng = np.random.default_rng(0)
    rows = [
        {"seed": seed, "step": step, "acc": rng.random(), **columns}
        for seed, steps in (steps_by_seed or dict.fromkeys(range(3), (0, 10, 20))).items()
        for step in steps
    ]
    return pd.DataFrame(rows)


def curve_of_log(claim, frame, **options):
    return claim.curve({"ours": recorded(frame, **options)["acc"]}, x="step")


# Trials


def test_arrays_give_the_means_and_bands_of_numpy_and_scipy(claim):
    curve = claim.curve({"ours": trial(losses)}, seeds=6, x="epoch")
    values = np.array([losses(seed=seed) for seed in range(6)])
    low, high = t_band(values)
    assert isinstance(curve, Curve)
    assert list(curve.to_frame().index) == [1, 2, 3, 4, 5]
    expected = {"mean": values.mean(0), "sd": values.std(0, ddof=1), "low": low, "high": high}
    for part, numbers in expected.items():
        assert list(curve.to_frame(part)["ours"]) == pytest.approx(numbers, rel=1e-12)


@pytest.mark.parametrize("quantity", [trial(losses), trial(losses) < 0.3], ids=["mean", "share"])
def test_each_point_is_what_measure_gives(claim, quantity):
    whole, by_points = claim.curve(
        {"array": quantity, "dict": {i + 1: quantity[i] for i in (4, 0, 2, 1, 3)}}, seeds=9
    ).lines
    assert np.array(whole.points) == pytest.approx(np.array(by_points.points), rel=1e-14)
    for index, point in enumerate(whole.points):
        check = claim.measure(quantity[index], seeds=9)
        assert (point.mean, point.low, point.high) == pytest.approx((check.mean, *check.interval))


def test_an_accuracy_that_reaches_one_is_no_yes_or_no(claim):
    curve = claim.curve({"ours": trial(lambda seed: [0.5 + seed / 100, 1.0])}, seeds=5)
    assert curve.lines[0].points[-1][1:5] == (1, 0, 1, 1)


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_the_keys_of_a_result_are_its_x(claim, container):
    by_step = trial(losses).map(lambda values: container({500: values[1], 0: values[0]}))
    (line,) = claim.curve({"ours": by_step}, seeds=4).lines
    assert line.x == [0, 500]
    assert line.means == pytest.approx(np.mean([losses(seed=s)[:2] for s in range(4)], axis=0))


def test_it_shares_its_trials_and_adds_one_check_for_each_line(slow_clock, session, claim):
    run = trial(losses)
    claim.curve({"loss": run, "double": 2 * run}, seeds=8, label="training")
    claim.less(run[-1], run[0], seeds=8)
    session.close()
    (entry,) = session.record.claims
    assert session.record.run.trials.computed == 8
    assert [check.label for check in entry.checks] == ["training: loss", "training: double", None]
    assert len(entry.listed_checks) == len(entry.curves) == 1
    assert entry.checks[0].values == [losses(seed=seed)[-1] for seed in range(8)]
    assert entry.checks[0].verified


@pytest.mark.forks
def test_state_is_found_even_in_a_few_small_points(claim):
    with pytest.raises(ClaimError, match="State carries over"):
        claim.curve({"ours": trial(leaks_into_the_tail)}, seeds=5)


def test_one_unverified_point_marks_its_line(claim):
    curve = claim.curve({"ours": {1: trial(normal).local(), 2: trial(normal, mean=1)}}, seeds=3)
    assert curve.lines[0].unverified


def test_an_ignored_seed_gets_a_note(session, claim):
    claim.curve({"ours": trial(lambda seed: [0.5, 0.25])}, seeds=3)
    session.close()
    assert "uses its seed" in session.record.claims[0].checks[0].notes[0]


def test_a_line_may_be_tuned(session, claim):
    def train(*, seed, rate):
        return {"val": rate + seed % 7 / 100, "losses": losses(seed=seed) + rate}

    tuned = best_of({rate: trial(train, rate=rate) for rate in (1, 3, 2)}, seeds=2, on="val")
    lines = {"whole": tuned["losses"], "end": {5: tuned["losses"][-1]}, "plain": trial(losses)}
    means = claim.curve(lines, seeds=3).to_frame()
    assert list(means["whole"]) == pytest.approx(list(means["plain"] + 3))
    assert means["end"][5] == means["whole"][5]
    session.close()
    assert [choice.chosen for choice in session.record.claims[0].checks[0].choices] == ["3"]


def test_examples_in_groups_count_once(claim):
    examples = [{"passage": index // 2, "score": index**2} for index in range(8)]
    example = sampled_from(examples, group="passage")
    scores = trial(lambda example: [example["score"], example["score"] / 2], example=example)
    first, _ = claim.curve({"ours": scores}).lines[0].points
    check = claim.measure(scores[0])
    assert first.runs == 4
    assert (first.mean, first.low, first.high) == pytest.approx((check.mean, *check.interval))


def test_diverged_runs_are_counted_and_leave_no_mean(claim):
    run = trial(blows_up)
    infinite = recorded([1.0, math.inf, 2.0])
    lines = {"array": run, "dict": {2: run[1], 4: run[3]}, "rows": {1: infinite}}
    curve = claim.curve(lines, seeds=5)
    array, by_points, rows = curve.lines
    assert (array.means, array.diverged) == ([5, 4, None, None], [0, 0, 2, 2])
    assert (by_points.means, by_points.diverged) == ([4, None], [0, 2])
    assert (rows.means, rows.diverged, rows.runs) == ([None], [1], [3])
    assert "2 of 5 diverged for array" in repr(curve)


# Recorded runs


def test_a_log_gives_the_means_and_bands_of_pandas_and_scipy(claim):
    frame = make_log()
    curve = curve_of_log(claim, frame.sample(frac=1, random_state=0))
    table = frame.pivot(index="seed", columns="step", values="acc")
    low, high = t_band(table.to_numpy())
    assert curve.lines[0].x == [0, 10, 20]
    assert curve.lines[0].means == pytest.approx(list(table.mean()))
    assert curve.lines[0].lows + curve.lines[0].highs == pytest.approx([*low, *high])
    assert (curve.y_name, curve.lines[0].longest_run_end) == ("acc", None)


def test_a_line_ends_where_its_shortest_run_does(claim):
    (line,) = curve_of_log(claim, make_log({0: (0, 10, 20, 30), 1: (0, 10)})).lines
    assert (line.x, line.runs, line.longest_run_end) == ([0, 10], [2, 2], 30)


def test_a_resumed_run_counts_its_new_steps(claim):
    frame = make_log({0: (0, 10, 20, 10, 20), 1: (0, 10, 20)})
    means = curve_of_log(claim, frame).lines[0].means
    assert means == pytest.approx((frame.acc[[0, 3, 4]].to_numpy() + frame.acc[5:].to_numpy()) / 2)


def test_a_step_that_one_run_lacks_is_refused_or_dropped(session, claim):
    log = recorded(make_log({0: (0, 10, 20), 1: (0, 20)}))
    with pytest.raises(ClaimError, match=r"In the line 'ours': .* no row at step 10.*dropna"):
        claim.curve({"ours": log["acc"]}, x="step")
    assert claim.curve({"ours": log["acc"].dropna()}, x="step").lines[0].x == [0, 20]
    session.close()
    assert "Left out 1 of 3 values of 'step'" in session.record.claims[0].checks[-1].notes[0]


@pytest.mark.parametrize("cell", ["", "nan", "inf"])
def test_a_run_that_diverges_in_a_log_is_counted(claim, folder, cell):
    (folder / "log.csv").write_text(
        f"seed,step,acc\n0,1,0.5\n0,2,{cell}\n0,3,{cell}\n1,1,0.7\n1,2,0.8\n1,3,0.9\n"
    )
    (line,) = curve_of_log(claim, folder / "log.csv").lines
    assert (line.means, line.diverged) == ([0.6, None, None], [0, 1, 1])
    filled = recorded(folder / "log.csv")["acc"].fillna(0)
    if cell != "inf":
        assert claim.curve({"ours": filled}, x="step").lines[0].means == [0.6, 0.4, 0.45]


def test_each_file_is_a_run_and_rows_of_another_kind_are_no_points(claim, folder):
    for name, acc in ("a", 0.5), ("b", 0.7):
        (folder / f"{name}.csv").write_text(
            f"step,loss,acc\n1,0.9,\n2,0.8,\n2,,{acc}\n3,0.7,\n4,0.6,\n4,,{acc + 0.1}\n5,0.5,\n"
        )
    (line,) = curve_of_log(claim, folder / "*.csv").lines
    assert (line.x, line.means) == ([2, 4], pytest.approx([0.6, 0.7]))


def test_two_logs_are_combined_run_by_run(claim):
    ours = make_log()
    base = ours.assign(acc=ours.acc - 0.1).sort_values("seed", ascending=False, kind="stable")
    lead = recorded(ours, by="seed")["acc"] - recorded(base, by="seed")["acc"]
    (line,) = claim.curve({"lead": lead}, x="step").lines
    assert line.lows + line.highs == pytest.approx([0.1] * 6)
    with pytest.raises(ClaimError, match="do not pair up"):
        claim.curve({"lead": recorded(ours)["acc"] - recorded(base)["acc"]}, x="step")


def test_points_may_be_recorded_runs_or_summaries_at_names(claim):
    wine, iris = recorded([0.9, 0.92, 0.95]), recorded([0.7, 0.72, 0.8])
    both = across({"wine": wine, "iris": iris})
    curve = claim.curve({"ours": {"wine": wine, "iris": iris, "both": both}, "chance": 0.33})
    assert list(curve.to_frame().index) == ["wine", "iris", "both"]
    assert curve.lines[0].lows == [claim.measure(q).interval[0] for q in (wine, iris, both)]
    assert curve.references == {"chance": 0.33}


# Misuse

RUN = trial(losses)
LOG = recorded(make_log())


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (RUN, {"seeds": 3}, "takes a dict with a name for each line"),
        ({}, {}, "nothing to measure"),
        ({"chance": 0.5}, {}, "nothing to measure"),
        ({"a": RUN, "b": math.nan}, {"seeds": 3}, "In the line 'b'"),
        ({"a": RUN}, {}, "needs its number of seeds"),
        ({"a": [RUN[0]]}, {"seeds": 3}, "A line is a quantity"),
        ({"a": {}}, {"seeds": 3}, "at least one point"),
        ({"a": {1: 0.5}}, {"seeds": 3}, "At 1: .* plain values"),
        ({"a": {math.inf: RUN[0]}}, {"seeds": 3}, "must be finite"),
        ({"a": RUN[0]}, {"seeds": 3}, "is one number, where a line needs"),
        ({"a": {1: RUN}}, {"seeds": 3}, "one point needs a single value"),
        ({"a": RUN[:0]}, {"seeds": 3}, "at least one point"),
        ({"a": trial(lambda seed: [1] * (seed + 2))}, {"seeds": 3}, "2 values on seed 0 and 3 on"),
        ({"a": trial(lambda seed: {seed: 1})}, {"seeds": 3}, "at other x on seed 1"),
        ({"a": trial(lambda seed: {"loss": [1, 2], "acc": 1})}, {"seeds": 3}, r"Pick one with \["),
        ({"a": RUN, "b": {"wine": RUN[0]}}, {"seeds": 3}, "at numbers, and others at names"),
        ({"a": {"wine": RUN[0]}}, {"seeds": 3, "log_x": True}, "needs points at numbers"),
        ({"a": RUN.named("a", "%"), "b": RUN.named("b", "ms")}, {"seeds": 3}, "share one axis"),
        ({"a": (RUN + 90).named("a", "%")}, {"seeds": 3}, "is for fractions"),
        (dict.fromkeys(range(MAX_LINES + 1), RUN), {"seeds": 3}, "at most 20 lines"),
        ({"a": trial(losses, epochs=MAX_POINTS + 1)}, {"seeds": 3}, "at most 10,000 points"),
        ({"a": LOG["acc"]}, {}, 'as in x="step"'),
        ({"a": LOG["acc"]}, {"x": "stpe"}, "stpe"),
        ({"a": LOG["acc"]}, {"x": "step", "seeds": 3}, "seeds= has no use"),
        ({"a": LOG.last("step")["acc"]}, {"x": "step"}, "a line needs every step"),
        ({"a": LOG.where(seed=0)["acc"]}, {"x": "step"}, "has 1 run"),
        ({"a": recorded(make_log(status="crashed"))["acc"]}, {"x": "step"}, "as failed"),
        ({"a": recorded(make_log({0: (0, 0, 1), 1: (0, 1)}))["acc"]}, {"x": "step"}, "two values"),
        (
            {"a": recorded(pd.concat([make_log(env="go"), make_log(env="pong")]))["acc"]},
            {"x": "step"},
            r"\.where\(env=",
        ),
    ],
)
def test_misuse_is_refused_and_recorded(session, claim, lines, options, message):
    with pytest.raises(ClaimError, match=message):
        claim.curve(lines, **options)
    session.close()
    assert session.record.claims[0].verdict == "error"
    assert not session.record.claims[0].curves
