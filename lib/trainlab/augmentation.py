"""Random changes to a batch of flattened 8 x 8 images that leave their labels true."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, pad


def noise(x: Tensor) -> Tensor:
    """Add normal noise with a standard deviation of a tenth of the pixels' range."""
    return x + 0.1 * torch.randn_like(x)


def lighting(x: Tensor) -> Tensor:
    """Make each image up to a fifth brighter or darker."""
    return x * torch.empty(len(x), 1).uniform_(0.8, 1.2)


def rotation(x: Tensor) -> Tensor:
    """Turn each image by up to 10 degrees either way."""
    angle = torch.empty(len(x)).uniform_(-math.radians(10), math.radians(10))
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros(len(x))
    matrices = torch.stack([cos, -sin, zero, sin, cos, zero], dim=1).view(-1, 2, 3)
    grid = affine_grid(matrices, [len(x), 1, 8, 8], align_corners=False)
    return grid_sample(x.view(-1, 1, 8, 8), grid, align_corners=False).flatten(1)


def shift(x: Tensor) -> Tensor:
    """Move each image by -1, 0 or 1 pixel along each axis."""
    windows = pad(x.view(-1, 8, 8), (1, 1, 1, 1)).unfold(1, 8, 1).unfold(2, 8, 1)
    down, right = torch.randint(3, (2, len(x)))
    return windows[torch.arange(len(x)), down, right].flatten(1)


AUGMENTATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "noise": noise,
    "lighting": lighting,
    "rotation": rotation,
    "shift": shift,
}


def every_change(x: Tensor) -> Tensor:
    """Each image gets one of the four, drawn at random."""
    changed = torch.stack([change(x) for change in AUGMENTATIONS.values()])
    return changed[torch.randint(len(changed), (len(x),)), torch.arange(len(x))]
