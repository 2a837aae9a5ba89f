"""The shared network and loop, and the lesson's digits experiment."""

from copy import deepcopy

import pytest
import torch
from torch import nn

from trainlab import augmentation, data, digits, networks
from trainlab.data import Examples


def kinds(network):
    return " ".join(type(layer).__name__ for layer in network)


def widths(network):
    return [layer.out_features for layer in network if isinstance(layer, nn.Linear)]


def test_the_layers_of_a_network():
    assert kinds(networks.mlp([4, 5, 6, 2])) == "Linear ReLU Linear ReLU Linear"
    network = networks.mlp([4, 5, 6, 2], 0.3, nn.BatchNorm1d)
    assert kinds(network) == "Linear BatchNorm1d ReLU Dropout " * 2 + "Linear"
    assert (widths(network), network[1].num_features, network[7].p) == ([5, 6, 2], 5, 0.3)
    assert network(torch.rand(3, 4)).shape == (3, 2)


def test_dropout_rescales_in_training_and_is_off_in_use():
    torch.manual_seed(0)
    hidden, x = networks.mlp([4, 500, 2], 0.2)[:-1], torch.rand(20, 4)
    in_use, in_training = hidden.eval()(x), hidden.train()(x)
    kept = in_training > 0
    assert torch.allclose(in_training[kept], in_use[kept] / 0.8)
    assert (kept.sum() / (in_use > 0).sum()).item() == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("given", [{}, {"step": 0.1, "weight_decay": 0.5}])
def test_fitting_is_plain_adam_on_the_cross_entropy(given):
    torch.manual_seed(0)
    ours, batch = networks.mlp([64, 8, 10], 0.5).eval(), data.draw_digits(0, 20)
    plain = deepcopy(ours).train()
    torch.manual_seed(1)
    networks.fit(ours, networks.adam(ours, **given), [batch] * 3)
    torch.manual_seed(1)
    step, decay = given.get("step", 0.001), given.get("weight_decay", 0)
    optimiser = torch.optim.Adam(plain.parameters(), step, weight_decay=decay)
    for _ in range(3):
        plain.zero_grad()
        nn.CrossEntropyLoss()(plain(batch.x), batch.y).backward()
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


def test_minibatches_cover_the_examples_and_keep_their_labels():
    torch.manual_seed(0)
    batches = list(networks.minibatches(Examples(torch.arange(5), -torch.arange(5)), 4, 30))
    assert [len(y) for _, y in batches] == [4] * 30
    assert all(torch.equal(x, -y) for x, y in batches)
    assert {row for x, _ in batches for row in x.tolist()} == set(range(5))


def test_accuracy_is_measured_without_dropout_and_counts_nan_as_wrong():
    scores = torch.tensor([[1, 2], [3, 1], [1, 2], [torch.nan, 0], [-2, -1]])
    assert networks.accuracy(nn.Dropout(1), Examples(scores, torch.tensor([1, 0, 0, 0, 1]))) == 0.6


def test_the_defaults_are_the_lessons_recipe(untrained, spy):
    calls, scored = untrained(digits), spy(digits, "accuracy")
    result = digits.train(seed=3, n=20)
    (((network, optimiser, _), _, batches),) = calls
    torch.manual_seed(3)
    assert torch.equal(network[0].weight, nn.Linear(64, 1024).weight)
    assert (kinds(network), widths(network)) == ("Linear ReLU " * 2 + "Linear", [1024, 1024, 10])
    assert (optimiser.defaults["lr"], optimiser.defaults["weight_decay"]) == (0.001, 0)
    torch.testing.assert_close(batches, [data.draw_digits(3, 20)] * 300)
    torch.testing.assert_close(scored[0][0][1], data.digits()[1])
    assert result == {"accuracy": scored[0][2]}


def test_each_argument_has_its_effect(untrained, spy, monkeypatch):
    calls, scored = untrained(digits), spy(digits, "accuracy")
    monkeypatch.setitem(augmentation.AUGMENTATIONS, "noise", lambda x: x + torch.rand(1))
    remedies = {"dropout": 0.4, "weight_decay": 0.02, "augment": "noise"}
    digits.train(seed=3, n=7, hidden=(5,), steps=2, draw_split=True, **remedies)
    (((network, optimiser, _), _, (first, second)),) = calls
    assert (widths(network), network[2].p) == ([5, 10], 0.4)
    assert optimiser.defaults["weight_decay"] == 0.02
    drawn = data.draw_digits(3, 7, split=3)
    assert (first.x - drawn.x).std() < 1e-6 < (first.x - second.x).abs().min()
    assert torch.equal(first.y, drawn.y)
    torch.testing.assert_close(scored[0][0][1], data.digits(3)[1])


def test_copies_join_the_originals_and_each_gets_one_of_the_changes(untrained, monkeypatch):
    calls = untrained(digits)
    for amount, name in enumerate(augmentation.AUGMENTATIONS, 1):
        monkeypatch.setitem(augmentation.AUGMENTATIONS, name, lambda x, amount=amount: x + amount)
    digits.train(seed=3, n=40, hidden=(5,), steps=1, augment="all", add_copies=True)
    ((_, _, (batch,)),) = calls
    drawn = data.draw_digits(3, 40)
    assert torch.equal(batch.x[:40], drawn.x)
    assert torch.equal(batch.y, torch.cat([drawn.y, drawn.y]))
    changes = batch.x[40:] - drawn.x
    assert (set(changes[:, 0].tolist()), changes.std(dim=1).max()) == ({1, 2, 3, 4}, 0)


def test_training_learns():
    assert digits.train(seed=0, n=200, hidden=(128,), steps=100)["accuracy"] > 0.85


def test_early_stopping_chooses_on_a_fifth_that_it_never_trains_on(spy):
    best = nn.Linear(64, 10)
    calls = spy(digits, "fit_and_keep_best", lambda *given, patience: (best, []))
    result = digits.train_with_early_stopping(seed=3, n=50)
    (((network, training, validation, steps), keywords, _),) = calls
    drawn = data.draw_digits(3, 50)
    torch.testing.assert_close(validation, drawn.take(slice(10)))
    torch.testing.assert_close(training, drawn.take(slice(10, 50)))
    torch.manual_seed(3)
    assert torch.equal(network[0].weight, nn.Linear(64, 1024).weight)
    assert (widths(network), steps, keywords) == ([1024, 1024, 10], 300, {"patience": 10})
    assert result == {"accuracy": networks.accuracy(best, data.digits()[1])}


@pytest.mark.parametrize(
    ("patience", "validations", "kept"), [(2, 4, 20), (3, 6, 60), (None, 6, 60)]
)
def test_training_stops_when_patience_ends_and_keeps_the_best(spy, patience, validations, kept):
    network, scores = nn.Linear(1, 1), iter([0.25, 0.75, 0.5, 0.5, 0.875, 0.875])
    network.steps = 0

    def fit(model, optimiser, batches):
        assert optimiser.param_groups[0]["params"][0] is model.weight
        model.steps += list(batches).count("training")

    spy(digits, "fit", fit)
    scored = spy(digits, "accuracy", lambda model, examples: next(scores))
    best, errors = digits.fit_and_keep_best(network, "training", "validation", 60, patience)
    assert errors == [0.75, 0.25, 0.5, 0.5, 0.125, 0.125][:validations]
    assert (network.steps, best.steps) == (10 * validations, kept)
    assert {call[0] for call in scored} == {(network, "validation")}
