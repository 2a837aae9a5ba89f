"""`claim.table`: its bold cells, its formats and its use of other workers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy import stats

from experiments import normal
from harness import most_at_once
from pytest_claims import recorded, trial
from pytest_claims.record.files import dumps, loads
from pytest_claims.reports import escape
from pytest_claims.rules.best import CheckSample, unbeaten


def score(*, seed, mean, stream):
    shared, own = normal(seed=seed), np.random.default_rng([seed, stream]).normal()
    return mean + 0.02 * shared + 0.001 * own


def cells():
    def q(mean, stream):
        return trial(score, mean=mean, stream=stream).named("accuracy", unit="%")

    return {
        "ours": {"digits": q(0.91, 1), "wine": q(0.8, 2)},
        "base": {"digits": q(0.9, 3), "wine": q(0.8, 4)},
        "old": {"wine": q(0.5, 5)},
    }


@given(seed=st.integers(0, 10**6), rows=st.integers(2, 6), size=st.integers(2, 9))
def test_bold_is_what_scipys_tests_give(seed, rows, size):
    rng = np.random.default_rng(seed)
    samples = [
        CheckSample(rng.normal(rng.normal(0, 2), 1, size), rng.integers(2)) for _ in range(rows)
    ]

    def beats(one, other):
        if one.pairing == other.pairing:
            found = stats.ttest_rel(one.values, other.values, alternative="greater")
        else:
            found = stats.ttest_ind(
                one.values, other.values, equal_var=False, alternative="greater"
            )
        return found.pvalue < 0.1 / (rows - 1)

    expected = [not any(beats(one, own) for one in samples if one is not own) for own in samples]
    assert unbeaten(samples, 0.9) == expected


def test_a_table_pairs_its_seeds_shows_ties_and_missing_cells(session, claim):
    table = claim.table(cells(), seeds=10, label="main")
    assert table.to_frame("bold").to_numpy().tolist() == [[True, True], [False, True], [False] * 2]
    values = [score(seed=seed, mean=0.91, stream=1) for seed in range(10)]
    assert table.to_frame().loc["ours", "digits"] == pytest.approx(np.mean(values))
    assert (table["old", "digits"], np.isnan(table.to_frame().loc["old", "digits"])) == (None, True)
    text = f"{100 * np.mean(values):.1f} ± {100 * np.std(values, ddof=1):.1f}"
    assert f"| ours | **{text}** |" in table.to_markdown()
    assert "| old | n/a |" in table.to_markdown()
    assert "Mean ± standard deviation over 10 seeds." in table.to_markdown()
    assert rf"ours & \textbf{{{text}}} &".replace("±", r"$\pm$") in table.to_latex()
    session.close()
    assert session.record.claims[0].verdict == "measured"
    assert loads(dumps(session.record)).claims[0].tables == session.record.claims[0].tables


@pytest.mark.parametrize("best", [["lowest", None], {"wine": None, "digits": "lowest"}])
def test_each_column_has_its_own_best(claim, best):
    table = claim.table(cells(), seeds=10, best=best)
    assert table.to_frame("bold").to_numpy().tolist() == [[False] * 2, [True, False], [False] * 2]
    assert "digits (%) ↓" in table.to_markdown()


def test_recorded_cells_are_paired_by_their_keys_in_any_order(claim):
    level = {"a": 1, "b": 50, "c": 20, "d": 90}
    rows = [{"m": "ours", "run": run, "x": x + 1 + x / 900} for run, x in level.items()]
    rows += [{"m": "base", "run": run, "x": x} for run, x in reversed(level.items())]
    for by, bold in (("run", [True, False]), (None, [True, True])):
        runs = recorded(rows, by=by)
        table = claim.table({m: {"x": runs.where(m=m)["x"]} for m in ("ours", "base")})
        assert (table.to_frame("bold")["x"].tolist(), table.paired) == (bold, bool(by))


def test_names_stay_text(claim):
    name = r"[a]_b & 5% \c | *d* <i> $e$ {f}"
    table = claim.table({name: {name: trial(normal)}}, seeds=2)
    html = MarkdownIt("commonmark").enable("table").render(table.to_markdown())
    assert html.count(r"[a]_b &amp; 5% \c | *d* &lt;i&gt; $e$ {f}") == 2
    assert escape.latex(name) == (
        r"{[}a{]}\_b \& 5\% \textbackslash{}c \textbar{} {*}d{*} \textless{}i\textgreater{} "
        r"$e$ \{f\}"
    )
    assert table.to_latex().count(escape.latex(name)) == 2
    assert "<i>" not in table._repr_html_()


@pytest.mark.forks
def test_one_tables_cells_use_both_workers_and_give_the_same_values(project):
    project.write("""
        def slow(*, seed, row):
            started = time.time()
            time.sleep(0.1)
            log_call(started, time.time())
            return normal(seed=seed, mean=row)

        def test_it(claim):
            claim.table({row: {"x": trial(slow, row=row)} for row in range(2)}, seeds=6)
    """)
    run = project.run("-n", "2")
    assert most_at_once(project.calls()) == 2
    assert len(project.calls()) <= 2 * 9  # six seeds and up to three repeats for each cell
    checks = run.claims["it"]["checks"]
    assert [check["values"][1] for check in checks] == [normal(seed=1, mean=r) for r in range(2)]
    assert all(check["verified"] for check in checks)


def test_each_heading_says_which_way_is_better_in_every_view(claim):
    table = claim.table({row: {"loss": trial(normal, mean=row)} for row in range(2)}, seeds=2)
    for view in (repr(table), table.to_markdown(caption=False), table._repr_html_()):
        assert "loss ↑" in view
    assert r"loss $\uparrow$" in table.to_latex(caption=False)
