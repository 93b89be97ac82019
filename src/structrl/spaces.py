"""Between a task's observations, of any usual space, and what an encoder takes."""

from collections.abc import Iterator, Mapping
from functools import reduce
from math import prod
from operator import getitem
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatdim
from torch import Tensor

from structrl.errors import UserError
from structrl.layers import OneHot, scale_images

type Kind = Literal["pixels", "grids", "vectors"]

_LEAST_IMAGE_SIDE = 16
# Beside an image, each number becomes a plane of its own.
_MOST_PLANES = 64


class Spaces:
    """What a task shows and takes.

    `pack` makes one compact tensor of a batch of observations, which is what a replay stores.
    `convert` makes the encoder's floats of that.

    Attributes:
        kind: `"pixels"` for images, `"grids"` for symbols `[rows, columns, channels]`, as
            MiniGrid's, and `"vectors"` for all else.
        symbols: If observations hold only symbols, how many each entry can hold.
        actions: How many there are.
        first_action: The task's number for the lowest.
    """

    def __init__(self, observations: Space[Any], actions: Space[Any]) -> None:
        if not isinstance(actions, Discrete):
            problem = "continuous actions" if isinstance(actions, Box) else "these actions"
            raise UserError(f"{problem} are not supported, only Discrete ones: {actions}")
        self.actions, self.first_action = int(actions.n), int(actions.start)
        self._parts = list(_parts(observations))
        if not self._parts:
            raise UserError(f"there is nothing to observe in {observations}")
        self._images = _stackable_images(self._parts)
        self._others = [part for part in self._parts if part.path not in self._images]
        self.symbols = None
        if all(part.symbols for part in self._parts):
            self.symbols = tuple(count for part in self._parts for count in part.symbols)
        grid = self.symbols and [len(part.shape) for part in self._parts] == [3]
        self.kind: Kind = "pixels" if self._images else "grids" if grid else "vectors"

    def pack(self, observation: Any) -> Tensor:
        """Check a batch, as a vector environment returns it. The result may share its memory."""
        images = [image.read(observation) for image in self._images.values()]
        if not images and len(self._others) == 1:
            return self._others[0].read(observation)
        if self.symbols:
            return torch.cat([part.read(observation).flatten(1).long() for part in self._parts], 1)
        numbers = [part.numbers(observation) for part in self._others]
        if not images:
            return torch.cat(numbers, dim=1)
        pixels = images[0] if len(images) == 1 else torch.cat(images, dim=-1)
        if not numbers:
            return pixels
        return torch.cat([pixels.flatten(1), torch.cat(numbers, 1).view(torch.uint8)], dim=1)

    def convert(self, packed: Tensor) -> Tensor:
        """Make floats of what was packed, and `[B,C,H,W]` of images. Floats stay as they are."""
        if not self._images or packed.is_floating_point():
            return packed.float()
        shapes = [image.shape for image in self._images.values()]
        brightest = max(image.high for image in self._images.values())
        if not self._others:
            return scale_images(packed, brightest)
        shape = (*shapes[0][:2], sum(shape[2] for shape in shapes))
        pixels = scale_images(packed[:, : prod(shape)].reshape(-1, *shape), brightest)
        numbers = packed[:, prod(shape) :].clone(memory_format=torch.contiguous_format)
        numbers = numbers.view(torch.float)
        planes = (numbers.sign() * numbers.abs().log1p())[..., None, None]
        return torch.cat([pixels, planes.expand(-1, -1, *shape[:2])], dim=1)


class _Part:
    """A space with no others inside it, and the keys that lead to it."""

    def __init__(self, path: tuple[Any, ...], space: Any) -> None:
        self.path, self.space, self.shape = path, space, tuple(space.shape)
        self.symbols: tuple[int, ...] = ()
        self._start = None
        if isinstance(space, Discrete | MultiDiscrete):
            counts = space.n if isinstance(space, Discrete) else space.nvec
            self._counts = np.ravel(counts)
            self.symbols = tuple(self._counts.tolist())
            self._start = torch.as_tensor(space.start).long() if np.any(space.start) else None

    def find(self, observation: Any) -> Tensor:
        name = "observation" + "".join(f"[{key!r}]" for key in self.path)
        # MiniGrid's own dictionary holds the view that its agents were trained on.
        if not self.path and isinstance(observation, Mapping) and "image" in observation:
            observation = observation["image"]
        try:
            tensor = as_tensor(reduce(getitem, self.path, observation))
        except (LookupError, TypeError, ValueError) as error:
            raise UserError(f"{name} must be a batch of {self.space}: {error!r}") from error
        if tensor.ndim == 0 or tensor.shape[1:] != self.shape:
            raise UserError(
                f"{name} must be a batch [{', '.join(map(str, ('B', *self.shape)))}], "
                f"not {list(tensor.shape)}. For a single one, pass observation[None]"
            )
        return tensor

    def read(self, observation: Any) -> Tensor:
        """`[B,…]`, with symbols counted from 0."""
        tensor = self.find(observation)
        tensor = tensor if self.shape else tensor[:, None]
        if self._start is not None:
            tensor = tensor.long() - self._start.to(tensor.device)
        if self.symbols:
            flat = tensor.flatten(1).numpy(force=True)
            if flat.min(initial=0) < 0 or (flat >= self._counts).any():
                raise UserError(f"an observation lies outside its space, {self.space}")
        return tensor.float() if tensor.dtype == torch.double else tensor

    def numbers(self, observation: Any) -> Tensor:
        """`[B,N]` of floats, with symbols one-hot."""
        flat = self.read(observation).flatten(1).float()
        return OneHot(self.symbols).to(flat.device)(flat) if self.symbols else flat


class _Image(NamedTuple):
    part: _Part
    order: tuple[int, ...]
    """The axes of rows, of columns, and then of anything else, such as frames and channels."""
    shape: tuple[int, int, int]
    high: float

    def read(self, observation: Any) -> Tensor:
        """Bytes `[B,H,W,C]`, or floats `[B,C,H,W]` that need no more converting."""
        tensor, in_bytes = self.part.find(observation), self.part.space.dtype == np.uint8
        if (tensor.dtype == torch.uint8) != in_bytes:
            expected = self.part.space.dtype
            raise UserError(f"an image must be {expected}, as in training, not {tensor.dtype}")
        pixels = tensor.permute(0, *(1 + axis for axis in self.order)).reshape(-1, *self.shape)
        return pixels if in_bytes else scale_images(pixels, self.high)


def _parts(space: Any, path: tuple[Any, ...] = ()) -> Iterator[_Part]:
    if isinstance(space, Dict | Tuple):
        for key, inner in space.items() if isinstance(space, Dict) else enumerate(space):
            yield from _parts(inner, (*path, key))
    elif isinstance(space, Box | Discrete | MultiBinary | MultiDiscrete):
        yield _Part(path, space)
    else:
        raise UserError(
            "observations must be made of Box, Discrete, MultiBinary, MultiDiscrete, Dict and "
            f"Tuple, not {type(space).__name__}"
        )


def _as_image(part: _Part) -> _Image | None:
    """Rows and columns are the two neighbouring axes that are longest."""
    shape, space = part.shape, part.space
    flat = 2 if space.dtype == np.uint8 else 3
    if not isinstance(space, Box) or not flat <= len(shape) <= 4:
        return None
    rows = max(range(len(shape) - 1), key=lambda axis: sorted(shape[axis : axis + 2]))
    height, width = shape[rows : rows + 2]
    if min(height, width) < _LEAST_IMAGE_SIDE:
        return None
    order = (rows, rows + 1, *range(rows), *range(rows + 2, len(shape)))
    high = float(space.high.max())
    channels = prod(shape) // (height * width)
    return _Image(part, order, (height, width, channels), high if 0 < high < 2**16 else 1.0)


def _stackable_images(parts: list[_Part]) -> dict[tuple[Any, ...], _Image]:
    """The parts that are read as one image, if the rest can go beside it."""
    images = {part.path: image for part in parts if (image := _as_image(part))}
    if len(parts) == 1:
        return images
    sizes = {image.shape[:2] for image in images.values()}
    in_bytes = all(image.part.space.dtype == np.uint8 for image in images.values())
    planes = sum(flatdim(part.space) for part in parts if part.path not in images)
    return images if len(sizes) == 1 and in_bytes and planes <= _MOST_PLANES else {}


def as_tensor(array: Any) -> Tensor:
    if isinstance(array, Tensor):
        return array
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))
