"""The experiments on how the remedies act."""

import pytest
import torch
from torch import nn

from trainlab import data, networks, regularisation
from trainlab.data import Examples


def seeded_network(*given):
    torch.manual_seed(2)
    return networks.mlp(*given)


def test_the_scaling_is_measured_on_the_network_that_the_claims_train():
    hidden = seeded_network([64, 128, 10])[:2]
    active = hidden(data.draw_digits(2, 1).x)[0] > 0
    ratios = nn.Dropout(0.3)(torch.ones(2000, 128)).mean(dim=0)[active]
    expected = {"mean_ratio": ratios.mean().item(), "worst_error": (ratios - 1).abs().max().item()}
    assert regularisation.dropout_scaling(seed=2, p=0.3) == pytest.approx(expected, rel=1e-3)


def test_half_the_neurons_are_silenced_and_the_rest_doubled(untrained, spy):
    readouts = []

    def score(network, examples):
        assert torch.equal(examples.x, data.digits()[1].x)
        readouts.append(network[-1].weight.clone())
        return 0.9 if len(readouts) == 1 else len(readouts) % 2 / 2

    calls, _ = untrained(regularisation), spy(regularisation, "accuracy", score)
    found = regularisation.remove_neurons(seed=2, dropout=0.3)
    (((network, optimiser, _), _, batches),) = calls
    expected = seeded_network([64, 128, 10], 0.3)
    assert (str(network), type(optimiser)) == (str(expected), torch.optim.Adam)
    torch.testing.assert_close(batches, [data.draw_digits(2, 100)] * 300)
    whole, *damaged = readouts
    assert torch.equal(whole, expected[-1].weight)
    halves = {tuple((weights / whole).mean(dim=0).tolist()) for weights in damaged}
    assert [sorted(half) for half in halves] == [[0] * 64 + [2] * 64] * 20
    # Both sides of the claim lose the same neurons, whatever dropout has drawn meanwhile.
    first = torch.randperm(128, generator=torch.Generator().manual_seed(2)) < 64
    assert torch.equal(damaged[0], 2 * whole * first)
    assert found == pytest.approx({"accuracy": 0.9, "accuracy_lost": 0.65})


def test_one_copy_stops_early_and_the_other_goes_on(spy):
    best = nn.Linear(64, 10)

    def fit(network, training, validation, steps, patience=None):
        return best, list(range(patience or steps // 10))

    calls = spy(regularisation, "fit_and_keep_best", fit)
    found = regularisation.noisy_labels(seed=2)
    (twin, *stopping), (network, *full) = (call[0] for call in calls)
    start, (x, y) = seeded_network([64, 256, 256, 10]).state_dict(), data.draw_digits(2, 400)
    redrawn = torch.rand(400) < 0.3
    y[redrawn] = torch.randint(10, (400,))[redrawn]
    given = [Examples(x[:200], y[:200]), Examples(x[200:], y[200:]), 300]
    torch.testing.assert_close([stopping, full], [[*given, 3], given])
    torch.testing.assert_close([twin.state_dict(), network.state_dict()], [start, start])
    assert twin is not network
    assert found == {
        "validation_error_at_10": 0,
        "validation_error_at_40": 3,
        "validation_error_at_300": 29,
        "stopped_at": 30,
        "accuracy_stopped": networks.accuracy(best, data.digits()[1]),
        "accuracy_at_end": networks.accuracy(network, data.digits()[1]),
    }


@pytest.mark.parametrize("given", [{}, {"dropout": 0.3, "weight_decay": 0.02}])
def test_the_harder_problem(untrained, spy, given):
    training, test = (Examples(torch.rand(n, 40), torch.arange(n) % 10) for n in (3, 200))
    calls, _ = untrained(regularisation), spy(regularisation, "mnist1d", lambda: (training, test))
    drawn = spy(regularisation, "minibatches", lambda *_: ["a batch"])
    found = regularisation.train_mnist1d(seed=2, **given)
    (((network, optimiser, _), _, batches),) = calls
    expected = seeded_network([40, 256, 256, 10], given.get("dropout", 0))
    assert str(network) == str(expected)
    torch.testing.assert_close(network.state_dict(), expected.state_dict())
    torch.testing.assert_close(drawn[0][0], (training, 128, 60 * 4000 // 128))
    assert (batches, optimiser.defaults["weight_decay"]) == (
        ["a batch"],
        given.get("weight_decay", 0),
    )
    assert found == {"accuracy": networks.accuracy(network, test)}
