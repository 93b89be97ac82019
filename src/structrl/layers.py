"""Small layers that several kinds of block share."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil

import torch
from torch import Tensor, nn

from structrl.errors import UserError, require_at_least


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers through `widths`, with a ReLU between each two."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def normed_conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """A convolution and a batch norm."""
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def patch_grid(shape: Sequence[int], patch: int) -> tuple[int, int]:
    """Count the rows and columns of patches that cover an image of `shape`."""
    if len(shape) != 3:
        raise UserError(
            f"needs images [channels, height, width], not shape {list(shape)}. "
            "MLPEncoder takes any shape"
        )
    require_at_least(1, patch=patch)
    _, height, width = shape
    return ceil(height / patch), ceil(width / patch)


def scale_images(images: Tensor, brightest: float = 255) -> Tensor:
    """Map `[B,H,W,C]` to floats `[B,C,H,W]` that reach 1."""
    # Converting before scaling is several times as fast as dividing the bytes.
    return images.permute(0, 3, 1, 2).to(torch.float, copy=True).mul_(1 / brightest)


class ResidualBlock(nn.Module):
    """Two 3×3 convolutions around a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(
            normed_conv(inputs, outputs, stride=stride), nn.ReLU(), normed_conv(outputs, outputs)
        )
        reshapes = stride > 1 or inputs != outputs
        self.shortcut = normed_conv(inputs, outputs, stride=stride) if reshapes else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.shortcut(features) + self.body(features))


class PositionEmbedding(nn.Module):
    """A vector for each cell of a grid: a learned linear map of its fixed `features[cells,F]`."""

    features: Tensor

    def __init__(self, features: Tensor, dim: int) -> None:
        super().__init__()
        self.register_buffer("features", features, persistent=False)
        self.project = nn.Linear(features.shape[1], dim)

    def forward(self) -> Tensor:
        """Return `[cells, dim]`."""
        embedding: Tensor = self.project(self.features)
        return embedding


def ramps(rows: int, columns: int) -> Tensor:
    """Slot Attention's features of a cell, row by row: (y, x, 1−y, 1−x)."""
    yx = torch.cartesian_prod(torch.linspace(0, 1, rows), torch.linspace(0, 1, columns))
    return torch.cat([yx, 1 - yx], dim=1)


def stripes(rows: int, columns: int) -> Tensor:
    """Ramps, and cosines down and across the grid, from which one row or column is easily drawn."""
    down = _cosines(rows)[:, 1:].repeat_interleave(columns, dim=0)
    across = _cosines(columns)[:, 1:].repeat(rows, 1)
    return torch.cat([ramps(rows, columns), down, across], dim=1)


def checks(rows: int, columns: int) -> Tensor:
    """Products of a cosine down and a cosine across, which give each cell a code of its own.

    The short waves are kept weak, so that neighbours stay alike and a place that training never
    used is still understood.
    """
    down, across = _cosines(rows), _cosines(columns)
    frequency = torch.cartesian_prod(torch.arange(down.shape[1]), torch.arange(across.shape[1]))
    strength = (1 + frequency.square().sum(dim=1)) ** -0.6
    return torch.kron(down, across) * strength * (1.2 / strength.square().mean().sqrt())


def _cosines(side: int) -> Tensor:
    """`[side, waves]`, from the constant wave to the shortest."""
    return torch.outer(torch.linspace(0, torch.pi, side), torch.arange(min(side, 16))).cos()


class PatchEmbedding(nn.Module):
    """A linear map of each square patch of an image in [0, 1], centred on mid-grey.

    It starts as a map of the patch's mean colour, and learns what else to see.
    """

    def __init__(self, channels: int, dim: int, patch: int) -> None:
        super().__init__()
        colours = torch.empty(dim, channels, 1, 1).uniform_(-0.6, 0.6)
        self.weight = nn.Parameter(colours.repeat(1, 1, patch, patch))
        self.bias = nn.Parameter(torch.empty(dim).uniform_(-0.6, 0.6))
        self.patch = patch

    def forward(self, image: Tensor) -> Tensor:
        """Map `[batch, channels, height, width]` to `[batch, dim, rows, columns]`."""
        height, width = image.shape[-2:]
        if height % self.patch or width % self.patch:
            image = nn.functional.pad(image, (0, -width % self.patch, 0, -height % self.patch))
        # Adam moves each weight at one pace, so a sum over the pixels would learn patch² too fast.
        weight = self.weight * (4 / self.patch**2)
        return torch.conv2d(image, weight, self.bias - weight.sum(dim=(1, 2, 3)) / 2, self.patch)


class Standardize(nn.Module):
    """Shift and scale each of `[B,features]` by its mean and spread in training so far.

    Unlike a batch norm, it computes the same in training and in acting.
    """

    moments: Tensor
    batches: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.stack([torch.zeros(features), torch.ones(features)]))
        self.register_buffer("batches", torch.zeros(()))

    def forward(self, features: Tensor) -> Tensor:
        mean, variance = self.moments[0], self.moments[1]
        if self.training:
            with torch.no_grad():
                share = 1 / self.batches.add_(1).clamp(max=10_000)
                mean.lerp_(features.mean(dim=0), share)
                variance.lerp_((features - mean).square().mean(dim=0), share)
        # A feature that has hardly varied must not swamp the rest when it does.
        return ((features - mean) * (variance + 1e-12).rsqrt()).clamp(-5, 5)


class OneHot(nn.Module):
    """Map `[…,entries]` to each entry's one-hot code, side by side."""

    offsets: Tensor

    def __init__(self, symbols: tuple[int, ...]) -> None:
        super().__init__()
        self.width = sum(symbols)
        self.register_buffer("offsets", torch.tensor((0, *symbols[:-1])).cumsum(0), False)

    def forward(self, entries: Tensor) -> Tensor:
        codes = entries.new_zeros(*entries.shape[:-1], self.width)
        return codes.scatter_(-1, entries.long() + self.offsets, 1.0)
