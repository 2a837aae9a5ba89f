"""`claim.table(..., overall="rank")`: what it ranks, what it refuses, and its diagram."""

import math

import numpy as np
import pytest
from scipy import stats

from experiments import normal
from pytest_claims import ClaimError, recorded, trial
from pytest_claims.record import Ranking
from pytest_claims.record.files import RecordError, dumps, loads
from pytest_claims.reports import rank_diagram

pytestmark = pytest.mark.filterwarnings("error")


def as_cells(**rows):
    return {name: dict(enumerate(row)) for name, row in rows.items()}


def test_recorded_runs_are_ranked_by_their_means(session, claim):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3, 12, 4)) + np.array([0, 3, 3.1])[:, None, None]
    rows = {name: map(recorded, row) for name, row in zip("abc", values.tolist(), strict=True)}
    table = claim.table(as_cells(**rows), overall="rank")
    means = values.mean(axis=2)
    expected = stats.rankdata(-means, axis=0).mean(axis=1)
    assert table.to_frame()["Mean rank"].tolist() == pytest.approx(expected)
    assert table.to_frame("bold")["Mean rank"].tolist() == [False, True, True]
    assert [set(names) for names in table.ranking.joined] == [{"b", "c"}]
    assert table.ranking.p_values[0][1] == pytest.approx(3 * stats.wilcoxon(*means[:2]).pvalue)
    for view in (repr(table), table.to_markdown(), table.to_latex(), table._repr_html_()):
        assert "signed-rank test with Holm" in view
        assert "3.00" in view
    session.close()
    assert loads(dumps(session.record)).claims[0].tables[0].ranking == table.ranking
    with pytest.raises(RecordError, match="does not fit its rows"):
        loads(dumps(session.record).replace('"a":3.0', '"z":3.0').replace('"a": 3.0', '"z": 3.0'))


def test_trials_single_runs_and_published_numbers_are_ranked_together(claim):
    cells = as_cells(
        run=[trial(normal, mean=100 + n, sd=0.1) for n in range(7)],
        once=[recorded([50.0 + n]) for n in range(7)],
        Smith=[75.0] * 7,
    )
    table = claim.table(cells, seeds=2, overall="rank")
    assert list(table.ranking.mean_ranks.items()) == [("run", 1), ("Smith", 2), ("once", 3)]
    assert "Every two rows are told apart." in repr(table)


def test_each_column_is_ranked_by_its_own_best(session, claim):
    cells = as_cells(a=[9, 9, 9, 1, 1, 1], b=[5] * 6)
    table = claim.table(cells, best=["highest"] * 3 + ["lowest"] * 3, overall="rank")
    assert (table.ranking.mean_ranks, table.ranking.joined) == ({"a": 1, "b": 2}, [])
    session.close()
    assert session.record.claims[0].verdict == "measured"


def test_the_level_gives_the_alpha(claim):
    cells = as_cells(a=[1, 2, 3, 4, 5, 6, 7, -1.5], b=[0] * 8)  # the p-value is 6 / 256
    assert claim.table(cells, overall="rank").ranking.joined == []
    strict = claim.table(cells, overall="rank", level=0.99)
    assert strict.ranking.joined == [["a", "b"]]
    assert "Holm's correction, at 1%" in repr(strict)


def test_means_that_differ_only_by_rounding_tie(claim):
    assert np.mean([0.1, 0.2]) != 0.15
    table = claim.table(as_cells(a=[recorded([0.1, 0.2])] * 6, b=[0.15] * 6), overall="rank")
    assert (table.ranking.mean_ranks, table.ranking.joined) == ({"a": 1.5, "b": 1.5}, [["a", "b"]])


@pytest.mark.parametrize("best", ["highest", "lowest"])
def test_a_diverged_cell_ranks_last_and_ties_with_another(claim, best):
    wild = recorded([1.0, math.inf])
    table = claim.table(as_cells(a=[wild] * 8, b=[wild] + [5] * 7), best=best, overall="rank")
    assert table.ranking.mean_ranks == {"b": 8.5 / 8, "a": 15.5 / 8}
    assert table.ranking.p_values[0][1] == 2 / 2**7
    assert "has no mean and ranks last" in repr(table)


def never_run(seed):
    raise AssertionError("A table that is refused must run no trial.")


@pytest.mark.parametrize(
    ("rows", "columns", "options", "message"),
    [
        (3, 6, {}, "3 rows at alpha 0.05 takes at least 7 columns, and this table has 6"),
        (2, 7, {"level": 0.99}, "alpha 0.01 takes at least 8 columns"),
        (1, 9, {}, "from 2 to 50 rows, and this table has 1"),
        (51, 20, {}, "from 2 to 50 rows, and this table has 51"),
        (10, 1001, {}, "at most 10,000 cells"),
        (2, 9, {"best": None}, "which way is better in the column '0'"),
        (2, 9, {"overall": "ranks"}, '"mean", "iqm" or "rank"'),
    ],
)
def test_a_table_that_cannot_be_ranked_is_refused(claim, rows, columns, options, message):
    cells = dict.fromkeys(range(rows), dict.fromkeys(range(columns), trial(never_run)))
    with pytest.raises(ClaimError, match=message):
        claim.table(cells, seeds=2, **{"overall": "rank", **options})


def test_a_missing_cell_is_refused(claim):
    with pytest.raises(ClaimError, match="row 'b' has none in column '7'"):
        claim.table(as_cells(a=[1] * 8, b=[2] * 7), overall="rank")


def drawn(mean_ranks, joined):
    ranking = Ranking(mean_ranks=mean_ranks, joined=joined, p_values=[])
    return rank_diagram.picture(ranking)._figure.axes[0]


def test_a_bar_has_a_dot_on_each_of_its_rows_and_is_dotted_past_any_other():
    axes = drawn(dict.fromkeys("abcd", 2.5), [["a", "b", "d"]])
    stems = sorted(line.get_xdata()[1] for line in axes.lines if len(line.get_xdata()) == 4)
    assert min(np.diff(stems)) >= 5
    a, b, _c, d = stems
    lines = [(list(line.get_xdata()), line.get_linestyle()) for line in axes.lines[-3:]]
    assert lines == [([a, b], "-"), ([b, d], ":"), ([a, b, d], "None")]


def test_a_diagram_with_ordinary_names_fits_a_column_of_latexs_article():
    names = ["label smoothing", "weight_decay", "FadeMix", "Dropout", "mixup", "early stopping"]
    names.append("Random forest 2")
    axes = drawn({name: rank for rank, name in enumerate(names, start=1)}, [names])
    assert axes.figure.get_figwidth() == pytest.approx(3.15)
    assert min(text.get_fontsize() for text in axes.texts) >= 7


@pytest.mark.parametrize("rows", [2, 10, 50])
def test_every_text_of_a_diagram_is_within_it_and_clear_of_the_others(rows):
    names = [r"$\alpha^2$ at $5", "long " * 20, *(f"method {n}" for n in range(rows - 2))]
    axes = drawn({name: rank for rank, name in enumerate(names, start=1)}, [names])
    boxes = [text.get_window_extent() for text in axes.texts]
    assert all(axes.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
