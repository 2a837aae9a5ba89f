"""Signals and gradients through untrained layers, against torch."""

import numpy as np
import pytest
import torch

from trainlab import propagation


@pytest.fixture
def few_inputs(monkeypatch):
    monkeypatch.setattr(propagation, "INPUTS", 10)


def layers(x, weights, activation=torch.relu):
    for w in torch.tensor(weights):
        sums = x @ w
        yield sums, (x := activation(sums))


def test_the_sizes_are_the_lessons():
    assert (propagation.INPUTS, propagation.WIDTH, propagation.DEPTH) == (1000, 256, 20)


@pytest.mark.parametrize(
    ("given", "variance"),
    [
        ({"scheme": "small"}, 1e-4),
        ({"scheme": "large"}, 1),
        ({"scheme": "he", "width": 16}, 2 / 16),
        ({"scheme": "xavier", "activation": "tanh", "input_std": 0.3}, 1 / 256),
    ],
)
def test_the_signal_layer_by_layer(few_inputs, given, variance):
    rng, width = np.random.default_rng(4), given.get("width", 256)
    x = torch.tensor(given.get("input_std", 1) * rng.standard_normal((10, width)))
    weights = variance**0.5 * rng.standard_normal((20, width, width))
    expected = list(layers(x, weights, getattr(torch, given.get("activation", "relu"))))
    assert propagation.signal(seed=4, **given) == {
        "std": pytest.approx(
            [out.std(correction=0).item() for _, out in expected], rel=1e-9, abs=0
        ),
        "sum_variance": pytest.approx(
            [sums.var(correction=0).item() for sums, _ in expected], rel=1e-9, abs=0
        ),
    }


def test_the_table_draws_its_four_schemes_from_one_generator(few_inputs):
    rng, table = np.random.default_rng(4), propagation.printed_table(seed=4)
    x = torch.tensor(rng.standard_normal((10, 256)))
    for scheme, std in ("small", 0.01), ("large", 1), ("xavier", 1 / 16), ("he", 2**0.5 / 16):
        outputs = layers(x, std * rng.standard_normal((20, 256, 256)))
        assert table[scheme] == pytest.approx(
            [out.std(correction=0).item() for _, out in outputs], rel=1e-9, abs=0
        )


def test_the_hand_written_gradient_is_autograds(few_inputs):
    rng = np.random.default_rng(4)
    x = torch.tensor(rng.standard_normal((10, 256)), requires_grad=True)
    *_, (_, top) = layers(x, rng.standard_normal((20, 256, 256)) / 16)
    top.backward(torch.tensor(rng.standard_normal((10, 256))))
    expected = x.grad.std(correction=0).item()
    assert propagation.gradient(seed=4, scheme="xavier") == pytest.approx(expected)


def test_both_sides_of_the_variance_formula(few_inputs):
    rng = np.random.default_rng(4)
    x = rng.standard_normal((10, 256)).clip(0)
    sums = x @ rng.standard_normal((256, 256)) * (2 / 256) ** 0.5
    expected = {"measured": sums.var(), "predicted": 2 * np.mean(x * x)}
    assert propagation.one_layer(seed=4) == pytest.approx(expected)


def test_the_second_moment_that_is_positive():
    rng, n = np.random.default_rng(4), 100_000
    drawn = {"normal": rng.normal(size=n), "uniform": 2 * rng.random(n) - 1}
    drawn["laplace"] = rng.laplace(size=n)
    expected = {name: z[z > 0] @ z[z > 0] / (z @ z) for name, z in drawn.items()}
    assert propagation.second_moment_kept(seed=4) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("scheme", "variances"),
    [("he", (2 / 4, 2 / 6)), ("xavier", (1 / 4, 1 / 6)), ("glorot", (2 / 10, 2 / 8))],
)
def test_layers_that_are_not_square(few_inputs, monkeypatch, scheme, variances):
    monkeypatch.setitem(propagation.SHAPES, "odd", [4, 6, 2])
    rng = np.random.default_rng(4)
    x, expected = rng.standard_normal((10, 4)), []
    for size, variance in zip([(4, 6), (6, 2)], variances, strict=True):
        x = (x @ rng.standard_normal(size) * variance**0.5).clip(0)
        expected.append(x.std())
    found = propagation.shaped_signal(seed=4, scheme=scheme, shape="odd")
    assert found["std"] == pytest.approx(expected)
