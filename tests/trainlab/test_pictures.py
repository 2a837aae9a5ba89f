"""The pictures show the numbers that they are given, under the right names."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from trainlab import pictures


@pytest.fixture
def axes():
    return Figure().subplots()


def texts(artists):
    return [artist.get_text() for artist in artists]


def described(axes):
    legend = texts(axes.get_legend().texts) if axes.get_legend() else []
    return axes.get_xlabel(), axes.get_ylabel(), axes.get_xscale(), axes.get_yscale(), legend


def bars(axes):
    """Each series' marker, and its x, low, middle and high."""
    found = []
    for line, _, (ranges,) in axes.containers:
        ends = np.array(ranges.get_segments())[:, :, 1]
        rows = np.column_stack([line.get_xdata(), ends[:, 0], line.get_ydata(), ends[:, 1]])
        found.append((line.get_marker(), rows.astype(float).round(6).tolist()))
    return found


def test_a_sweep(axes):
    seeds = np.arange(101)
    lines = {"one": {"a": seeds, "b": 2 * seeds}, "two": {"b": seeds**2}}
    pictures.sweep(axes, lines, {"top": 7, "bottom": 3})
    assert bars(axes) == [
        ("o", [[0, 10, 50, 90], [1, 20, 100, 180]]),
        ("s", [[1.1, 100, 2500, 8100]]),
    ]
    assert [(x.get_ydata()[0], x.get_linestyle()) for x in axes.lines[2:]] == [(7, "--"), (3, ":")]
    assert texts(axes.get_xticklabels()) == ["a", "b"]
    assert described(axes)[-1] == ["top", "bottom", "one", "two"]


def test_the_signal_by_depth(axes):
    table = {"small": [1, 2], "large": [3, 4], "xavier": [5, 6], "he": [7, 8]}
    pictures.signal_by_depth(axes, [table, None])
    names = ["variance 1", "He", "Xavier", "variance 0.01²"]
    assert described(axes) == ("layer", "standard deviation of activations", "linear", "log", names)
    drawn = [line.get_xydata().tolist() for line in axes.lines]
    assert drawn == [[[1, first], [2, first + 1]] for first in (3, 7, 5, 1)]
    assert [line.get_marker() for line in axes.lines] == list("^osv")
    assert axes.get_xticks().tolist() == [1, 5, 10, 15, 20]


def test_precision_against_recall(axes):
    thresholds = (0.5, 0.6, 0.7, 0.9)
    sweeps = [{t: {"recall": k * (1 - t), "precision": k * t} for t in thresholds} for k in (0, 2)]
    pictures.precision_against_recall(axes, sweeps)
    assert described(axes)[:2] == ("recall", "precision")
    assert axes.lines[0].get_xydata() == pytest.approx(np.array([(1 - t, t) for t in thresholds]))
    labelled = {note.get_text(): note.xy for note in axes.texts}
    assert labelled == {f"threshold {t}": (1 - t, t) for t in (0.5, 0.7, 0.9)}
    assert (axes.get_xlim(), axes.get_ylim()[0]) == ((0, 1.05), 0)


def test_the_confusion_matrix(axes):
    mistakes = np.zeros((10, 10))
    mistakes[3, 8], mistakes[4, 1], mistakes[5, 0] = 100, 0.5, 100 / 99
    pictures.confusion(axes, [100 * np.eye(10), mistakes])
    assert described(axes)[:2] == ("predicted digit", "true digit")
    written = {note.get_position(): note.get_text() for note in axes.texts}
    diagonal = {(digit, digit): "100" for digit in range(10)}
    assert written == diagonal | {(3, 3): "50", (8, 3): "50", (5, 5): "99", (0, 5): "1"}
    shades = axes.collections[0].get_array()
    assert (shades[3, 8], shades.trace(), axes.yaxis_inverted()) == (50, 0, True)
    assert axes.get_xticks().tolist() == axes.get_yticks().tolist() == list(range(10))


def test_the_points_of_the_searches(axes):
    grid, random = (
        {"settings": np.array([[n, 9]]), "validation": np.array([n / 4])} for n in (1, 2)
    )
    pictures.search_points(axes, [grid], [random])
    names = ["grid", "random"]
    assert described(axes) == ("step size", "validation accuracy (%)", "log", "linear", names)
    drawn = [(line.get_marker(), line.get_xydata().tolist()) for line in axes.lines]
    assert drawn == [("s", [[1, 25]]), ("x", [[2, 50]])]
