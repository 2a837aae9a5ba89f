"""Both searches get the same budget and range, and choose on validation data."""

from itertools import permutations, product

import numpy as np
import pytest
import torch
from torch import nn

from trainlab import data, networks, search


@pytest.fixture
def scripted(spy):
    """Candidate 5 is the best on validation, and the last is the best on test."""
    validation = 1 - np.abs(np.arange(27) - 5) / 27
    return spy(search, "train_candidates", lambda seed, rows: (validation, np.arange(27) / 100))


def test_the_points_of_each_method():
    thirds, ninths = [1 / 6, 1 / 2, 5 / 6], [n / 18 for n in range(1, 18, 2)]
    expected = {
        ("grid",): list(product(thirds, repeat=3)),
        ("grid", (9, 1, 3)): list(product(ninths, [0.5], thirds)),
        ("random",): np.random.default_rng(1).random((27, 3)),
        ("random", (6, 2, 2)): np.random.default_rng(1).random((24, 3)),
    }
    for method, points in expected.items():
        assert np.array_equal(search.unit_points(np.random.default_rng(1), *method), points)
    with pytest.raises(ValueError, match="or 'random', not 'best'"):
        search.unit_points(None, "best")


@pytest.mark.parametrize("method", ["grid", "random"])
def test_the_winner_is_chosen_on_validation_and_scored_on_test(scripted, method):
    found = search.tune(seed=1, method=method)
    (((seed, settings), _, (validation, _)),) = scripted
    assert (seed, found["accuracy"]) == (1, 0.05)
    assert found["settings"] is settings
    assert found["validation"] is validation


@pytest.mark.parametrize("method", ["grid", "random"])
@pytest.mark.parametrize(
    ("given", "decades", "middle"), [({}, 4, -1), ({"step_decades": 2, "step_middle": 10}, 2, 1)]
)
def test_both_search_the_same_shifted_range(scripted, method, given, decades, middle):
    rng, span = np.random.default_rng(1), np.array([decades, 3, 1])
    centre = np.array([middle, -4.5, -0.5]) + span * (rng.random(3) - 0.5) / 3
    points = search.unit_points(rng, method)
    settings = search.tune(seed=1, method=method, **given)["settings"]
    assert np.log10(settings) == pytest.approx(centre + span * (points - 0.5))

    low, high = 10 ** (centre[0] + np.array([-decades, decades]) / 2)
    uniform = search.tune(seed=1, method=method, steps_by_decade=False, **given)["settings"]
    assert uniform[:, 0] == pytest.approx(np.interp(points[:, 0], [0, 1], [low, high]))
    assert np.array_equal(uniform[:, 1:], settings[:, 1:])


def test_a_drawn_shape_is_any_of_nine_with_24_candidates(scripted):
    def shape(seed):
        settings = search.tune(seed=seed, method="grid", shape=None)["settings"]
        return tuple(len(set(axis)) for axis in settings.T)

    assert set(map(shape, range(100))) == {*permutations((4, 3, 2)), *permutations((6, 2, 2))}
    assert len(search.tune(seed=1, method="random", shape=None)["settings"]) == 24


def test_candidates_side_by_side_train_as_each_would_alone():
    settings = np.array([[0.3, 1e-4, 0.5], [0.1, 0.05, 1.5], [1e30, 1, 1]])
    drawn, expected = data.draw_digits(1, 500), []
    for step, decay, scale in settings.tolist():
        network = networks.mlp([64, 32, 10])
        torch.manual_seed(1)
        for layer in network[::2]:
            nn.init.normal_(layer.weight, std=scale * (2 / layer.in_features) ** 0.5)
            nn.init.zeros_(layer.bias)
        optimiser = torch.optim.SGD(network.parameters(), step, weight_decay=decay)
        networks.fit(network, optimiser, [drawn.take(slice(200))] * 60)
        parts = drawn.take(slice(200, 500)), data.digits()[1]
        expected.append([networks.accuracy(network, part) for part in parts])
    assert np.transpose(search.train_candidates(1, settings)) == pytest.approx(np.array(expected))
    assert expected[2] == [0, 0]


def test_the_share_that_the_step_size_explains():
    by_step, by_others = np.repeat([-1, 0, 1], 9), np.tile([-1, 0, 1], 9)
    assert search.step_size_share({"validation": 2 * by_step + by_others}) == pytest.approx(0.8)


@pytest.mark.parametrize(("method", "matter"), [("grid", 1), ("random", 2), ("random", 3)])
def test_the_distance_to_the_best_point_counts_only_axes_that_matter(method, matter):
    rng = np.random.default_rng(1)
    best = rng.random(3)[:matter]
    nearest = min(np.linalg.norm(p[:matter] - best) for p in search.unit_points(rng, method))
    assert search.search_bowl(seed=1, method=method, matter=matter) == pytest.approx(nearest)
