"""Random changes to images of digits that leave their labels true.

Each function takes a batch with one row of 64 pixels for each 8 x 8 image, and returns a changed
copy. It draws from torch's global generator, so an experiment's `torch.manual_seed` fixes it.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, pad

# A function from a batch of inputs to a changed copy.
Augmentation = Callable[[Tensor], Tensor]

_SIDE = 8  # of an image, in pixels


def noise(images: Tensor) -> Tensor:
    """Add normal noise with a standard deviation of a tenth of the pixels' range."""
    return images + 0.1 * torch.randn_like(images)


def lighting(images: Tensor) -> Tensor:
    """Make each image up to a fifth brighter or darker."""
    brightness = torch.empty(len(images), 1).uniform_(0.8, 1.2)
    return images * brightness


def rotation(images: Tensor) -> Tensor:
    """Turn each image by up to 10 degrees either way."""
    count = len(images)
    largest_angle = math.radians(10)
    angles = torch.empty(count).uniform_(-largest_angle, largest_angle)
    rotation_matrices = _rotation_matrices(angles)
    squares = images.view(count, 1, _SIDE, _SIDE)  # with one colour channel
    # For each new pixel, find the point of the old image that it comes from, and interpolate there.
    source_points = affine_grid(rotation_matrices, list(squares.shape), align_corners=False)
    turned = grid_sample(squares, source_points, align_corners=False)
    return turned.flatten(start_dim=1)


def _rotation_matrices(angles: Tensor) -> Tensor:
    """Return the affine map [[cos, -sin, 0], [sin, cos, 0]] for each angle, in radians."""
    count = len(angles)
    cos = angles.cos()
    sin = angles.sin()
    no_shift = torch.zeros(count)
    return torch.stack([cos, -sin, no_shift, sin, cos, no_shift], dim=1).view(count, 2, 3)


def shift(images: Tensor) -> Tensor:
    """Move each image by -1, 0 or 1 pixel along each axis.

    The image gets a blank border, which makes it 10 x 10, and a random 8 x 8 window is cut out.
    """
    count = len(images)
    with_blank_border = pad(images.view(count, _SIDE, _SIDE), (1, 1, 1, 1))
    # `unfold` slides a window along one axis: first down the rows, and then across the columns.
    # windows[i, top, left] is the 8 x 8 part of bordered image i from that row and column on.
    windows = with_blank_border.unfold(1, size=_SIDE, step=1).unfold(2, size=_SIDE, step=1)
    # Each image gets one of its 3 x 3 windows at random. The window at (1, 1) is the image unmoved.
    tops, lefts = torch.randint(3, size=(2, count))
    return windows[torch.arange(count), tops, lefts].flatten(start_dim=1)


AUGMENTATIONS: dict[str, Augmentation] = {
    "noise": noise,
    "lighting": lighting,
    "rotation": rotation,
    "shift": shift,
}


def every_change(images: Tensor) -> Tensor:
    """Mix all the `AUGMENTATIONS` in one batch, by giving each image one of them at random."""
    count = len(images)
    # versions[a, i] is image i under augmentation a.
    versions = torch.stack([augment(images) for augment in AUGMENTATIONS.values()])
    chosen_version = torch.randint(len(versions), size=(count,))
    return versions[chosen_version, torch.arange(count)]
