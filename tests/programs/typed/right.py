"""Ordinary uses of the API, which a type checker must accept without a cast. It is never run."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, assert_type

import numpy as np

import pytest_claims
from pytest_claims import (
    FOLDER,
    SEED,
    SEEDS,
    Cell,
    Check,
    CheckFailed,
    Claim,
    ClaimError,
    Command,
    Curve,
    Placeholder,
    Quantity,
    Record,
    RecordedRuns,
    Session,
    Table,
    across,
    best_of,
    combine,
    command,
    metric,
    recorded,
    sampled_from,
    slope,
    trial,
)


@dataclass
class Config:
    seed: int
    folder: Path
    batch: list[int]
    question: str


class Frame:
    """What a type checker knows of a DataFrame."""

    columns = ("question", "answer")
    iloc = ()


def train(seed: int, rate: float = 0.1) -> dict[str, float]:
    return {"accuracy": seed * rate}


def placeholders(loaded: list[dict[str, Any]]) -> list[Placeholder]:
    assert_type(sampled_from(loaded), dict[str, Any])
    example = sampled_from([{"question": "Why?"}], group="question", ahead=8)
    config = Config(seed=SEED, folder=FOLDER / "x", batch=SEEDS(8), question=example["question"])
    trial(print, config=config, random_state=SEED, folder=FOLDER)
    assert_type(sampled_from(["Why?"], group=lambda question: question.lower()), str)
    return [SEED, SEEDS(8), FOLDER / "x" / "y", sampled_from(Frame())["question"]]


def recorded_runs() -> None:
    assert_type(recorded([0.91, 0.93]), Quantity)
    assert_type(recorded([1, None]), Quantity)
    assert_type(recorded(np.arange(3.0)), Quantity)
    assert_type(recorded(n / 2 for n in range(3)), Quantity)
    assert_type(recorded("runs.csv", by="seed", decimal=","), RecordedRuns)
    assert_type(recorded(Path("runs.csv"), ["task", "seed"]), RecordedRuns)
    assert_type(recorded({"accuracy": [0.9]}), RecordedRuns)
    assert_type(recorded([{"accuracy": 0.9}]), RecordedRuns)
    assert_type(recorded(Frame(), time="date"), RecordedRuns)
    runs = recorded("runs.csv").where(lambda row: row["rate"] < 1, model="ours")
    assert_type(runs.last("step").dropna()["accuracy"].across("task", "iqm"), Quantity)


def quantities() -> None:
    q = trial(train, rate=0.1)["accuracy"].named("accuracy", unit="%")
    assert_type(1 - q / 2 + abs(-q) ** 2 * round(q, 2), Quantity)
    assert_type(0.5 * q + 1.5, Quantity)
    assert_type(q == 1, Quantity)
    assert_type(q != q, Quantity)
    assert_type((q > 0) & ~(q <= 1), Quantity)
    assert_type(q.map(math.erf).log().at("main", same=["rate"]).local(), Quantity)
    assert_type(combine(max, q, 0.5), Quantity)
    assert_type(metric(np.dot, [0, 1], [1, 1]), Quantity)
    assert_type(across({"digits": q, "wine": [0.9, 0.8]}, "iqm"), Quantity)
    assert_type(command(["python", Path("train.py"), "{seed}"], timeout=60), Command)
    assert_type(trial(command("python train.py {seed}")), Quantity)


def tuning(claim: Claim, runs: RecordedRuns) -> None:
    candidates = {rate: trial(train, rate=rate) for rate in (0.1, 0.5)}
    tuned = best_of(candidates, seeds=5, on="accuracy", best="lowest", label="rate")
    assert_type(tuned, Quantity)
    assert_type(best_of(candidates, on=lambda run: run["accuracy"].log()), Quantity)
    assert_type(best_of({"a": runs["a"], "b": runs["b"]}), Quantity)
    selections = {rate: runs.where(rate=rate) for rate in (0.1, 0.5)}
    assert_type(best_of(selections, on="accuracy"), RecordedRuns)
    assert_type(best_of(selections, on=lambda log: log.last()["accuracy"]), RecordedRuns)
    assert_type(claim.greater(tuned["accuracy"].fillna(0), 0.5).choices[0].chosen, str)
    assert_type(slope({math.log(rate): run.log() for rate, run in candidates.items()}), Quantity)
    assert_type(slope({0: 0.0, 1: tuned}), Quantity)


def numpy_functions(claim: Claim, q: Quantity) -> None:
    claim.greater(np.sqrt(q), np.log(q))
    claim.greater(np.maximum(q, 0), np.float32(0.5))
    claim.greater(np.sqrt(q).named("root"), 0)
    claim.greater(np.mean(q), 0)
    claim.greater(np.clip(q, 0, 1), 0)
    claim.measure(np.mean(q), seeds=5)
    claim.measure(np.median(np.stack([q, q])), seeds=5)
    claim.measure(np.linalg.norm(q), seeds=5)
    claim.measure(np.where(np.isnan(q), 0, q), seeds=5)
    claim.usually(np.isfinite(q), share=0.9)


def verbs(claim: Claim, q: Quantity) -> None:
    check = claim.greater(q, 0.5, by=0.01, alpha=0.05, min_seeds=8, bounds=(-1, 1))
    assert_type(check, Check)
    assert_type(check.estimate > 0, bool)
    assert_type(claim.less(q, {"base": q, "chance": q}, label="rivals"), dict[str, Check])
    assert_type(claim.equal(q, q, within=0.01, seeds=30, resolution=0.005), Check)
    assert_type(claim.usually(q > 0, share=0.9, max_seeds=64), Check)
    assert_type(claim.reproduces(q, 0.9, seeds=range(3), within=0.01), Check)
    claim.figure(lambda axes, values: axes.hist(values), q, caption="Accuracy.")


def sizes(claim: Claim, q: Quantity) -> None:
    size = claim.measure(q, seeds=30)
    low, high = size.interval
    assert_type(size.mean * 100 + size.sd + (high - low), float)
    assert_type(float(np.mean(size.values)) + max(size.values), float)

    table = claim.table({"ours": {"wine": q, "digits": None}}, seeds=5, overall="mean")
    assert_type(table, Table)
    assert_type(table["ours", "wine"], Cell)
    assert_type(table["ours", "wine"].mean - table["ours", "wine"].interval[0], float)
    assert_type(table.to_latex() + table.to_markdown(caption=False), str)

    lines = {"ours": q["losses"], "base": q["losses"] * 2}
    curve = claim.curve(lines, seeds=5, x="epoch", y="loss", log_y=True, label="training")
    assert_type(curve, Curve)
    assert_type(curve.lines[0].points[-1].mean, float | None)
    claim.curve({"ours": {n: q / n for n in (1, 2)}, "chance": 0.1}, seeds=5).to_frame("low")

    ranked = claim.table({"ours": {"wine": q}, "Smith": {"wine": 0.9}}, overall="rank", caption="A")
    assert_type(ranked["ours", "wine"].diverged, int)
    if ranked.ranking:
        assert_type(ranked.ranking.mean_ranks["ours"], float)
        assert_type(ranked.ranking.joined, list[list[str]])


def script() -> None:
    with pytest_claims.Session(seed=1, report=Path("report")) as session:
        try:
            assert_type(session.claim("It holds."), Claim)
        except (CheckFailed, ClaimError):
            raise
    assert_type(Session().record, Record)
