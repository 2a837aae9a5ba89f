"""The data sets, their splits, and the augmentations."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from trainlab import augmentation, data


def images(examples):
    return {image.numpy().tobytes() for image in examples.x}


@pytest.fixture(autouse=True)
def uncached():
    data.all_digits.cache_clear()
    data.digits.cache_clear()
    torch.manual_seed(0)


@pytest.mark.parametrize("split", [(), (7,)])
def test_the_split_is_stratified_and_disjoint(split):
    x, y = load_digits(return_X_y=True)
    parts = train_test_split(x / 16, y, test_size=450, random_state=sum(split), stratify=y)
    training, test = data.digits(*split)
    for ours, expected in zip((training.x, test.x, training.y, test.y), parts, strict=True):
        assert np.array_equal(ours, expected)
    assert (training.x.dtype, training.y.dtype) == (torch.float32, torch.int64)
    assert len(test.y) == data.DIGITS_TEST_SIZE
    assert not images(training) & images(test)


def test_labels_of_any_integer_type_become_what_torch_needs():
    assert data.as_examples(np.zeros((1, 2)), np.zeros(1, np.int8)).y.dtype == torch.int64


@pytest.mark.parametrize("split", [(), (7,)])
def test_a_draw_is_the_start_of_the_seeds_shuffle_of_the_training_set(split):
    training, _ = data.digits(*split)
    order = torch.randperm(1347, generator=torch.Generator().manual_seed(3))
    for n in (1, 100, 1347):
        x, y = data.draw_digits(3, n, *split)
        assert torch.equal(x, training.x[order[:n]])
        assert torch.equal(y, training.y[order[:n]])


@pytest.mark.parametrize("n", [0, 1348])
def test_a_draw_that_the_pool_cannot_give(n):
    with pytest.raises(ValueError, match=f"between 1 and 1347, not {n}"):
        data.draw_digits(0, n)


def test_shuffling_keeps_each_image_with_its_label():
    order, (x, y) = np.random.default_rng(1).permutation(1797), data.all_digits()
    shuffled = data.shuffled_digits(np.random.default_rng(1))
    assert np.array_equal(shuffled[0], x[order])
    assert np.array_equal(shuffled[1], y[order])


def test_mnist1d_keeps_its_makers_split(monkeypatch):
    made = {name: np.array([n]) for n, name in enumerate(["x", "y", "x_test", "y_test"])}
    monkeypatch.setattr("mnist1d.data.make_dataset", lambda: made)
    parts = data.mnist1d.__wrapped__()
    assert [tensor.item() for part in parts for tensor in part] == [0, 1, 2, 3]


def test_each_augmentation_goes_by_its_name():
    assert [(name, change.__name__) for name, change in augmentation.AUGMENTATIONS.items()] == [
        (name, name) for name in ("noise", "lighting", "rotation", "shift")
    ]


def test_noise_has_a_tenth_of_the_range():
    x = torch.rand(2000, 64)
    added = augmentation.noise(x) - x
    assert added.mean().item() == pytest.approx(0, abs=0.002)
    assert added.std(dim=0).tolist() == pytest.approx([0.1] * 64, rel=0.1)
    assert added.std(dim=1).mean().item() == pytest.approx(0.1, rel=0.02)


def test_lighting_scales_each_image_by_up_to_a_fifth():
    x = torch.rand(2000, 64) + 0.1
    factors = augmentation.lighting(x) / x
    assert factors.std(dim=1).max() < 1e-6
    assert [factors.min().item(), factors.max().item()] == pytest.approx([0.8, 1.2], abs=0.002)


def test_rotation_turns_by_up_to_ten_degrees_as_scipy_does():
    x = data.draw_digits(0, 30).x
    angles = torch.empty(30).uniform_(-10, 10)
    torch.manual_seed(0)
    for image, turned, angle in zip(x, augmentation.rotation(x), angles.tolist(), strict=True):
        options = {"reshape": False, "order": 1, "mode": "grid-constant"}
        expected = ndimage.rotate(image.view(8, 8).numpy(), angle, **options)
        assert turned.numpy() == pytest.approx(expected.ravel(), abs=1e-4)


def test_shifts_are_the_nine_of_one_pixel():
    image = np.arange(1, 65, dtype=np.float32).reshape(8, 8)
    moves = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
    shifted = augmentation.shift(torch.tensor(image).view(1, 64).repeat(200, 1))
    assert {tuple(row) for row in shifted.tolist()} == {
        tuple(ndimage.shift(image, move, order=0).ravel()) for move in moves
    }
