"""Hyperparameters"""

import pytest

from pytest_claims import trial
from trainlab.pictures import search_points
from trainlab.search import BUDGET, search_bowl, step_size_share, tune

# A search that misses does very badly, so the differences are skewed and the claims count seeds.
# "Usually" is more often than not. A tie counts against the statement.
USUALLY = {"share": 0.5, "max_seeds": 2000}

grid = trial(tune, method="grid")
random = trial(tune, method="random")


def step_sizes_tried(search):
    return len(set(search["settings"][:, 0]))


def decades_beat_uniform(decades):
    by_decade, uniform = (
        trial(tune, method="random", step_decades=decades, steps_by_decade=log)["accuracy"]
        for log in (True, False)
    )
    return by_decade > uniform


@pytest.mark.headline
def test_random_search_beats_grid_search(claim):
    """With 27 candidates each, random search usually finds a better network than grid search."""
    claim.figure(search_points, grid, random, caption="The candidates of the first seed.")
    claim.usually(random["accuracy"] > grid["accuracy"], **USUALLY)


def test_random_search_tries_more_of_what_matters(claim):
    """The step size matters most, and random search tries 27 of them to the grid's 3."""
    claim.usually(grid.map(step_size_share) > 0.5, label="matters most", **USUALLY)
    more = (random.map(step_sizes_tried) == BUDGET) & (grid.map(step_sizes_tried) == 3)
    claim.usually(more, label="27 against 3", **USUALLY)


def test_the_advantage_needs_few_that_matter(claim):
    """Random search gets nearer the best point if one axis of three matters, a grid if all do."""

    def miss(method, matter):
        return trial(search_bowl, method=method, matter=matter)

    claim.usually(miss("random", 1) < miss("grid", 1), label="one matters", **USUALLY)
    claim.usually(miss("grid", 3) < miss("random", 3), label="all matter", **USUALLY)


def test_decades_beat_uniform_in_a_wide_range(claim):
    """Over six decades of step sizes, drawing by decade usually beats drawing uniformly."""
    claim.usually(decades_beat_uniform(6), **USUALLY)


@pytest.mark.expect_refuted(
    "It matters when the good step sizes lie far below the top of the range. Over four decades, "
    "with the best about one below the top, each way wins about half the time."
)
def test_decades_beat_uniform_in_a_narrower_range(claim):
    """Over four decades too, drawing by decade beats drawing uniformly on three seeds in four."""
    # A share of a half is where this sits, and could never be decided. Three in four is the least
    # at which the lesson's plain "beats" would be a fair summary.
    claim.usually(decades_beat_uniform(4), share=0.75, max_seeds=2000)
