"""Hyperparameters"""

import pytest

from pytest_claims import trial
from trainlab.pictures import search_points
from trainlab.search import CUBE, search_bowl, step_size_share, tune

from .margins import DIGITS, MEASURABLE
from .settings import SEARCH, on
from .sweeps import attach_sweep

pytestmark = pytest.mark.claim_order(6)

# A search that misses does very badly, so the differences are skewed and the claims count seeds.
# "Usually" is more often than not. A tie counts against the statement.
USUALLY = {"share": 0.5, "max_seeds": 2000}

grid = trial(tune, method="grid")
random = trial(tune, method="random")


# The first axis is the step size, which matters most.
SHAPES = (2, 4, 3), CUBE, (4, 3, 2), (6, 2, 2), (9, 1, 3)


def accuracy(name, **settings):
    return trial(tune, **settings)["accuracy"].named(name, unit="%")


def random_and_grid(**settings):
    return (
        accuracy("random search", method="random", **settings),
        accuracy("grid search", method="grid", **settings),
    )


def step_sizes_tried(search):
    return len(set(search["settings"][:, 0]))


@SEARCH
@pytest.mark.headline
@pytest.mark.cites("usually better than grid")
def test_random_search_beats_grid_search(claim):
    """With as many candidates, random search usually finds a better network than a grid."""
    claim.figure(search_points, grid, random, caption="The candidates of the first seed.")
    by_chance, by_grid = random_and_grid()
    claim.usually(by_chance > by_grid, label="3 x 3 x 3", **USUALLY)
    # Whoever lays out a grid does not yet know which hyperparameter matters.
    by_chance, by_grid = random_and_grid(shape=None)
    claim.usually(by_chance > by_grid, label="any shape of 24", **USUALLY)


@SEARCH
@pytest.mark.claim_beyond("The lesson names no range and no shape of grid.")
@pytest.mark.slow
def test_a_well_aimed_grid_keeps_up(claim):
    """Random search has no measurable lead in a narrow, well-aimed range, or on a finer grid."""
    # The good step sizes lie between about 0.3 and 1. The headline's range is centred on 0.1.
    leads = {
        "4 decades": random_and_grid(),
        "1 decade,\ntoo low": random_and_grid(step_decades=1),
    }
    level = {
        "2 decades,\nwell aimed": random_and_grid(step_decades=2, step_middle=0.5),
        "1 decade,\nwell aimed": random_and_grid(step_decades=1, step_middle=0.5),
        "4 decades,\n9 x 1 x 3": random_and_grid(shape=(9, 1, 3)),
    }
    attach_sweep(
        claim,
        {"random over grid": {name: 100 * (a - b) for name, (a, b) in (leads | level).items()}},
        x="range of step sizes, and the grid if not 3 x 3 x 3",
        y="lead in accuracy (points)",
        levels={"measurable": 100 * MEASURABLE},
        caption="Each search has 27 candidates.",
    )
    for name, (by_chance, by_grid) in leads.items():
        claim.usually(by_chance > by_grid, label=" ".join(name.split()), **USUALLY)
    for name, sides in level.items():
        # Where no search can miss by much, means will do.
        claim.less(*sides, by=-MEASURABLE, label=" ".join(name.split()), **DIGITS)


@SEARCH
@pytest.mark.slow
def test_how_far_random_search_leads(claim):
    """How often random search wins, and by how much, against each shape of grid."""
    sides = {" x ".join(map(str, shape)): random_and_grid(shape=shape) for shape in SHAPES}
    attach_sweep(
        claim,
        {"random over grid": {name: 100 * (a - b) for name, (a, b) in sides.items()}},
        x="step sizes x decays x initial scales",
        y="lead in accuracy (points)",
        levels={"no lead": 0},
        caption="Random search has as many candidates as the grid.",
    )
    for name, (by_chance, by_grid) in sides.items():
        ahead = (by_chance > by_grid).named("random ahead")
        claim.measure(ahead, seeds=200, label=f"wins over {name}")
        claim.measure(by_chance, by_grid, seeds=200, label=f"lead over {name}")


@SEARCH
@pytest.mark.cites("only a few hyperparameters")
def test_the_step_size_matters_most(claim):
    """Of the three hyperparameters here, the step size usually explains most of the variance."""
    explained = grid.map(step_size_share).named("variance that the step size explains", unit="%")
    claim.usually(explained > 0.5, **USUALLY)


@SEARCH
@pytest.mark.claim_identity
@pytest.mark.cites("many more different values")
def test_random_search_tries_more_of_what_matters(claim):
    """Random search tries 27 step sizes to the grid's 3."""
    # The counts are arithmetic, so one seed shows them.
    for label, search, count in ("random", random, 27), ("grid", grid, 3):
        tried = search.map(step_sizes_tried).named("step sizes tried")
        claim.reproduces(tried, count, seeds=[0], within=0.5, label=label)


@on("A synthetic bowl in three dimensions; no network.")
@pytest.mark.claim_beyond("The lesson says what happens if few matter, and not if all do.")
def test_the_advantage_needs_few_that_matter(claim):
    """Random search gets nearer the best point if one axis of three matters, a grid if all do."""

    def miss(method, matter):
        return trial(search_bowl, method=method, matter=matter).named(f"{method} search's miss")

    claim.usually(miss("random", 1) < miss("grid", 1), label="one matters", **USUALLY)
    claim.usually(miss("grid", 3) < miss("random", 3), label="all matter", **USUALLY)


@SEARCH
@pytest.mark.claim_beyond("The lesson advises a logarithmic scale, and compares it with nothing.")
@pytest.mark.cites("logarithmic scale")
def test_decades_beat_uniform_in_a_wide_range(claim):
    """Over six decades of step sizes, drawing by decade usually beats drawing uniformly."""
    wide = {"method": "random", "step_decades": 6}
    uniform = accuracy("drawing uniformly", steps_by_decade=False, **wide)
    claim.usually(accuracy("drawing by decade", **wide) > uniform, **USUALLY)
