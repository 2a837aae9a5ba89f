"""The normalisation experiments."""

import numpy as np
import pytest
import torch
from torch import nn

from trainlab import data, networks, normalisation, splitting


@pytest.mark.parametrize(
    ("norm", "layer", "given"),
    [
        (None, None, {}),
        ("batch", nn.BatchNorm1d, {}),
        ("layer", nn.LayerNorm, {"weight_scale": 3, "step": 0.5, "batch": 2, "steps": 7}),
    ],
)
def test_the_deep_network_and_its_training(untrained, norm, layer, given):
    calls = untrained(normalisation)
    score = normalisation.train_deep(seed=2, norm=norm, **given)
    (((network, optimiser, _), _, batches),) = calls
    torch.manual_seed(2)
    expected = networks.mlp([64] * 5 + [10], norm=layer)
    for linear in (part for part in expected if isinstance(part, nn.Linear)):
        linear.weight.data.normal_(std=given.get("weight_scale", 1) / 32**0.5)
        linear.bias.data.zero_()
    assert str(network) == str(expected)
    torch.testing.assert_close(network.state_dict(), expected.state_dict())
    assert (type(optimiser), optimiser.defaults["lr"]) == (torch.optim.SGD, given.get("step", 0.1))
    training, test = data.digits()
    wanted = networks.minibatches(training, given.get("batch", 64), given.get("steps", 200))
    torch.testing.assert_close(batches, list(wanted))
    assert score == networks.accuracy(network, test)


@pytest.mark.parametrize("given", [{}, {"weight_scale": 0.01}])
def test_the_variance_falls_short_of_one_by_the_layers_epsilon(given):
    torch.manual_seed(2)
    weights = nn.Linear(64, 64, bias=False).weight.data.normal_() * given.get("weight_scale", 1)
    variance = (data.draw_digits(2, 64).x @ weights.T / 32**0.5).var(dim=0, correction=0).min()
    found = normalisation.batch_moments(seed=2, **given)
    assert found["variance_error"] == pytest.approx(1e-5 / (variance.item() + 1e-5), rel=0.005)
    assert 0 < found["mean_error"] < 1e-5


def test_a_layer_that_does_not_normalise_shows_in_its_moments(spy):
    spy(nn, "BatchNorm1d", lambda *_, **__: lambda x: torch.tensor([[-5.0, 1], [-1, 1]]))
    assert normalisation.batch_moments(seed=2) == {"mean_error": 3, "variance_error": 3}


def test_the_two_parameters_reach_the_drawn_moments(spy):
    layers = spy(nn, "BatchNorm1d")
    found = normalisation.learn_moments(seed=2)
    torch.manual_seed(2)
    _, mean, spread = torch.randn(64, 16), torch.randn(16), torch.rand(16) + 0.5
    learnt = layers[0][2]
    torch.testing.assert_close((learnt.bias, learnt.weight), (mean, spread), atol=1e-4, rtol=0)
    assert found == pytest.approx({"mean_error": 0, "spread_error": 0, "parameters": 2}, abs=1e-4)


def test_without_learning_the_moments_stay_at_zero_and_one(spy):
    spy(torch.optim.SGD, "step", lambda optimiser: None)
    found = normalisation.learn_moments(seed=2)
    torch.manual_seed(2)
    _, mean, spread = torch.randn(64, 16), torch.randn(16), torch.rand(16) + 0.5
    errors = [mean.abs().max().item(), (spread - 1).abs().max().item()]
    assert [found["mean_error"], found["spread_error"]] == pytest.approx(errors, abs=1e-4)


def test_only_batch_norm_depends_on_a_sequences_company():
    torch.manual_seed(2)
    batch, mates, more = torch.randn(4, 10, 32), torch.randn(3, 10, 32), torch.randn(4, 10, 32)

    def first_sequence(*company):
        tokens = torch.cat([part.flatten(0, -2) for part in (batch[0], *company)])
        return (batch[0] - tokens.mean(dim=0)) / tokens.std(dim=0, correction=0)

    changed = {"batch_mates": first_sequence(mates), "length": first_sequence(batch[1:], more)}
    expected = {n: (x - first_sequence(batch[1:])).abs().max().item() for n, x in changed.items()}
    assert normalisation.change_company(seed=2, norm="batch") == pytest.approx(expected, rel=1e-3)
    unmoved = dict.fromkeys(expected, 0)
    assert normalisation.change_company(seed=2, norm="layer") == pytest.approx(unmoved, abs=1e-6)


@pytest.mark.parametrize("standardise", [True, False])
def test_wines_are_scaled_by_the_training_set_alone(untrained, spy, standardise):
    calls, scored = untrained(normalisation), spy(normalisation, "accuracy")
    found = normalisation.train_wine(seed=2, standardise=standardise)
    x, x_test, y, y_test = splitting.split_wine(2)
    if standardise:
        x, x_test = ((part - x.mean(axis=0)) / x.std(axis=0) for part in (x, x_test))
    (((network, optimiser, _), _, batches),) = calls
    torch.manual_seed(2)
    torch.testing.assert_close(network.state_dict(), networks.mlp([13, 32, 3]).state_dict())
    torch.testing.assert_close(batches, [data.as_examples(x, y)] * 100)
    torch.testing.assert_close(scored[0][0][1], data.as_examples(x_test, y_test))
    assert optimiser.defaults["lr"] == 0.01
    condition = np.linalg.cond(x - x.mean(axis=0)) ** 2
    assert found == pytest.approx({"condition_number": condition, "accuracy": scored[0][2]})
