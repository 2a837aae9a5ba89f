"""A released history takes choices, curves, rankings and other parts of a paper, in real runs."""

import math
import shutil

import pytest

from experiments import normal
from harness import ROOT
from pytest_claims import Session, best_of, recorded, trial
from pytest_claims.record.files import read_history
from pytest_claims.reports.overview import HistoryOverview


def tuned_score(*, seed, rate, best_rate):
    return normal(seed=seed, mean=9 - abs(rate - best_rate), sd=0.1)


def losses(*, seed, epochs, floor):
    return [floor + 1 / epoch + normal(seed=seed, sd=0.01) for epoch in range(1, epochs + 1)]


def loss_at(*, seed, rate):
    return math.inf if rate > 1 and seed % 2 else normal(seed=seed)


def tuning(best_rate):
    candidates = {rate: trial(tuned_score, rate=rate, best_rate=best_rate) for rate in (1, 2, 3)}
    return lambda claim: claim.greater(best_of(candidates, seeds=3, label="rate"), 0)


def curve(epochs=5, floor=1.0):
    lines = {"ours": trial(losses, epochs=epochs, floor=floor)}
    return lambda claim: claim.curve(lines, seeds=5, x="epoch", label="training")


def ranking(**levels):
    cells = {
        row: {
            f"set {column}": recorded([level + column, level + column + 0.1]) for column in range(8)
        }
        for row, level in levels.items()
    }
    return lambda claim: claim.table(cells, overall="rank", label="ranks")


def table(published=0.9, rate=1):
    cells = {"ours": {"loss": trial(loss_at, rate=rate)}, "Smith": {"loss": published}}
    return lambda claim: claim.table(cells, seeds=8, label="losses")


@pytest.fixture
def add_night(folder, command):
    """Adds a night to the history of df956ee, and returns what `compare` and the page say of it."""
    history = shutil.copytree(ROOT / "tests/data/history-df956ee", folder / "history")
    blocks = iter(range(5, 99))

    def add(make_checks):
        with Session(history=history, report="report", seed=next(blocks), verify=False) as session:
            make_checks(session.claim("The scores.", key="test_it::test_sizes"))
        compared = command("compare", history, "report/report.json")[1]
        overview = HistoryOverview(read_history(history))
        last = len(overview.timeline.dates) - 1
        readings = {
            overview.title(trend).removeprefix("The scores.").strip(" ()"): (
                overview.texts.night_notes(trend)[last].text
            )
            for trend in overview.trends
            if last in trend.states
        }
        assert command("history", history)[0] == 0
        page = (history / "history.html").read_text("utf-8")
        assert all(name in page for name in readings)
        return compared, readings

    return add


def test_a_changed_choice_is_named(add_night):
    add_night(tuning(best_rate=1))
    compared, readings = add_night(tuning(best_rate=1))
    assert "choice" not in compared + readings[""]
    compared, readings = add_night(tuning(best_rate=3))
    for text in (compared, readings[""]):
        assert "the choice of rate, 1 -> 3" in text


def test_the_end_of_a_line_is_followed(add_night):
    compared, readings = add_night(curve())
    assert "training: ours" in compared.partition("Added:")[2]
    compared, readings = add_night(curve())
    assert ("Changed" in compared, "changed" in readings["training: ours"]) == (False, False)
    compared, readings = add_night(curve(epochs=8, floor=2.0))
    assert "training: ours" in compared.partition("Effects that moved:")[2]
    assert "the effect moved" in readings["training: ours"]
    for text in (compared, readings["training: ours"]):
        assert "the line ours, 5 points up to 5 -> 8 points up to 8" in text


def test_each_mean_rank_is_followed(add_night):
    compared, readings = add_night(ranking(ours=3, base=2, old=1))
    assert "ranks: mean rank of ours" in compared.partition("Added:")[2]
    assert readings["ranks: mean rank of base"].startswith("measured, 2")
    assert "Rankings" not in add_night(ranking(ours=3, base=2, old=1))[0]
    compared, readings = add_night(ranking(ours=2, base=3, old=1))
    assert "ours, base, old (all told apart) -> base, ours, old (all told apart)" in compared
    assert readings["ranks: mean rank of base"].startswith("measured, 1")


def test_an_edited_published_number_is_named(add_night):
    add_night(table(published=0.9))
    compared, readings = add_night(table(published=0.95))
    for text in (compared, readings["losses: ours, loss"]):
        assert "the published number in losses: Smith, loss, 0.9 -> 0.95" in text


def test_a_cell_that_diverges_keeps_its_trend(add_night):
    add_night(table(rate=1))
    compared, readings = add_night(table(rate=2))
    assert "of 8 seeds diverged" in compared.partition("Verdicts that got worse:")[2]
    assert "of 8 seeds diverged" in readings["losses: ours, loss"]
    for text in (compared, readings["losses: ours, loss"]):
        assert "loss_at(rate=1) -> loss_at(rate=2)" in text
        assert ("dded" in text, "emoved" in text, "no longer" in text) == (False, False, False)
    assert "got worse:" not in add_night(table(rate=2))[0]


def test_a_changed_log_under_a_curve_is_named(add_night, folder):
    def draw(claim):
        claim.curve({"ours": recorded(folder / "log.csv")["loss"]}, x="step", label="log")

    for last_loss in (1.0, 1.1):
        rows = f"run,step,loss\n0,1,3\n0,2,1.2\n1,1,4\n1,2,{last_loss}\n"
        (folder / "log.csv").write_text(rows)
        compared, readings = add_night(draw)
    for text in (compared, readings["log: ours"]):
        assert "log.csv') have changed" in text
