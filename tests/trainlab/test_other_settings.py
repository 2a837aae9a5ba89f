"""The experiments that take the lesson's statements to other data and other networks."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_diabetes
from torch import nn

from trainlab import depth, rare_classes, real_data, remedies, series, transformer


@pytest.mark.parametrize("name", real_data.DATA_SETS)
def test_a_split_shares_no_example_and_grows_only_its_training_set(monkeypatch, name):
    _, labels = real_data.load(name)
    monkeypatch.setattr(real_data, "load", lambda _: (np.arange(len(labels))[:, None], labels))
    monkeypatch.setattr(real_data, "MEASUREMENTS", {})
    small, large, other = (
        [set(part.x.flatten().tolist()) for part in real_data.split(name, seed, per_class)]
        for seed, per_class in ((1, 10), (1, 20), (2, 10))
    )
    assert len(set.union(*large)) == sum(map(len, large))
    assert (small[0] < large[0], small[1:] == large[1:], small[2] != other[2]) == (True,) * 3
    assert set(np.bincount(labels[list(map(int, large[0]))])) == {20}
    assert len(large[2]) == pytest.approx(len(labels) / 4, abs=1)


def test_measurements_are_standardised_by_the_training_set_alone():
    training, _, test = real_data.split("wine", 1, 10)
    assert training.x.mean(dim=0).abs().max() < 1e-5 < test.x.mean(dim=0).abs().max()
    with pytest.raises(ValueError, match="between 1 and 25 for iris"):
        real_data.split("iris", 1, 26)


@pytest.mark.parametrize(
    ("module", "experiment", "given", "count"),
    [
        (remedies, "tune_remedy", {"data": "wine", "remedy": "dropout"}, 3),
        (remedies, "tune_remedy", {"data": "digits", "remedy": "augmentation"}, 5),
        (depth, "train_from", {"scheme": "he", "depth": 2, "optimiser": "SGD"}, 4),
    ],
)
def test_a_setting_is_chosen_on_validation_and_scored_on_test(
    spy, monkeypatch, module, experiment, given, count
):
    monkeypatch.setattr(module, "fit", lambda *_: None)
    parts, scores = spy(module, "split"), iter([0.1, 0.9, *[0.2] * (count - 2), 0.5])
    scored = spy(module, "accuracy", lambda network, examples: next(scores))
    assert getattr(module, experiment)(seed=1, **given) == 0.5
    ((*_, (_, validation, test)),), (*tried, ((chosen, scored_on), *_)) = parts, scored
    assert [keywords["examples"] is validation for _, keywords, _ in tried] == [True] * count
    assert (chosen is tried[1][0][0], scored_on is test) == (True, True)


@pytest.mark.parametrize(
    ("remedy", "rows", "decays", "dropouts"),
    [
        ("none", 30, [0], [[]]),
        ("twice the data", 60, [0], [[]]),
        ("augmentation", 60, [0] * 3, [[]] * 3),
        ("dropout", 30, [0] * 3, [[p, p] for p in (0.2, 0.5, 0.8)]),
        ("weight decay", 30, [1e-4, 1e-3, 1e-2], [[]] * 3),
    ],
)
def test_each_remedy_changes_its_own_thing(untrained, remedy, rows, decays, dropouts):
    fits = untrained(remedies)
    remedies.tune_remedy(seed=1, data="wine", remedy=remedy)
    assert {(len(batches), *batches[0].x.shape) for *_, batches in fits} == {(300, rows, 13)}
    assert [optimiser.defaults["weight_decay"] for (_, optimiser, _), *_ in fits] == decays
    networks = [network for (network, *_), *_ in fits]
    assert [[x.p for x in each if isinstance(x, nn.Dropout)] for each in networks] == dropouts


@pytest.mark.parametrize(("scheme", "variance"), [("he", 2 / 64), ("xavier", 1 / 64)])
def test_a_deep_networks_first_weights(scheme, variance):
    torch.manual_seed(1)
    layers = depth.initialised(scheme, 20)[::2]
    weights = torch.cat([layer.weight.flatten() for layer in layers])
    assert (len(layers), weights.var().item()) == (21, pytest.approx(variance, rel=0.03))


def test_a_transformer_reads_the_dark_pixels_and_no_padding():
    images = real_data.split("digits", 1, 2).training.x
    places, is_token = transformer.dark_pixels(images)
    assert places[is_token].tolist() == (images >= 0.5).nonzero()[:, 1].tolist()
    assert len(set(is_token.sum(dim=1).tolist())) > 3
    torch.manual_seed(1)
    network = transformer.Transformer("layer")
    alone = torch.cat([network(image[None]) for image in images])
    assert torch.allclose(network(images), alone, atol=1e-5)


def test_a_block_is_torchs_own():
    torch.manual_seed(1)
    block = transformer.TransformerBlock(nn.LayerNorm)
    theirs = nn.TransformerEncoderLayer(32, 2, 64, dropout=0, norm_first=True, batch_first=True)
    attention = theirs.self_attn
    attention.in_proj_weight, attention.in_proj_bias = block.project[1].parameters()
    attention.out_proj = block.merge_heads
    theirs.linear1, theirs.linear2 = block.feed_forward[1], block.feed_forward[3]
    x, is_token = torch.randn(2, 5, 32), torch.arange(5) < torch.tensor([[3], [5]])
    expected = theirs(x, src_key_padding_mask=~is_token)[is_token]
    assert torch.allclose(block(x[is_token], is_token), expected, atol=1e-5)


@pytest.mark.parametrize("data", rare_classes.PROBLEMS)
def test_one_case_in_twenty(data):
    _, is_case = rare_classes.rare_cases(np.random.default_rng(1), data, 0.05)
    scores = rare_classes.detect_rare(seed=1, data=data)
    assert is_case.mean() == pytest.approx(0.05, abs=0.003)
    assert scores["never"]["accuracy"] == pytest.approx(0.95, abs=0.005)
    assert scores["never"]["recall"] == 0 < scores["weighted"]["recall"]


def test_the_cases_of_diabetes_are_those_that_advanced_most():
    _, is_case = rare_classes.rare_cases(None, "diabetes", 0.05)
    progress = load_diabetes().target
    assert progress[is_case].min() > progress[~is_case].max()


def test_the_real_series():
    shapes = [series.channels(name).shape for name in series.SERIES]
    assert shapes == [(1, 12_000), (4, 800), (1, 1047)]


def test_the_future_comes_after_all_that_the_model_has_seen(monkeypatch):
    monkeypatch.setattr(series, "channels", lambda _: np.arange(700.0)[None])
    errors = series.forecast(seed=1, series="a straight line")
    # Past the end of a line, the nearest neighbours are always its last five known points.
    assert errors["shuffled"] < 2
    assert 52.5 <= errors["future"] < 60
