"""Loops over tensors, written out as the source of one function."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from structrl import arithmetic
from structrl.errors import UserError
from structrl.search import pointers

# Results live on a thread's stack, which has as little as twice this.
MAX_SCRATCH_BYTES = 2**18


@dataclass
class Picked:
    """Elements of `view`, each moved along its storage by some tensors' entries times a stride."""

    view: Tensor
    moves: Sequence[tuple[Tensor, int]]


type Operand = Tensor | Picked | float


class Program:
    """A function of `arguments`, all int64, that returns whether an index was out of range.

    A tensor stands for its place in its storage, so a view costs nothing. A storage is one that
    was `given`, one that was `made` here, or else is added to `weights`. The first argument is the
    address of a table that holds theirs, from its second entry on.
    """

    def __init__(self, weights: list[Tensor], *arguments: str) -> None:
        self.arguments = ("weights", *arguments)
        self.weights = weights
        self._memories: dict[int, tuple[str, Tensor]] = {}
        self._writable: set[int] = set()
        self._scratch_bytes = 0
        self._head = ["table, stray = pointer(weights, np.int64), False"]
        self._body: list[str] = []

    def given(self, tensor: Tensor, address: str, writable: bool = False) -> Tensor:
        """Let `tensor`, which fills its storage, stand for the memory at `address`."""
        self._declare(tensor, f"pointer({address}, {_stored(tensor)})", writable)
        return tensor

    def meet(self, tensor: Tensor) -> None:
        """Take a tensor for a weight, unless its storage is known."""
        if _storage(tensor) not in self._memories:
            self.given(tensor, f"table[{1 + len(self.weights)}]")
            self.weights.append(tensor)

    def made(self, tensor: Tensor) -> Tensor:
        """Give a new tensor memory of its own."""
        size = tensor.untyped_storage().nbytes()
        self._scratch_bytes += size
        if self._scratch_bytes > MAX_SCRATCH_BYTES:
            raise UserError(f"one row's results take over {MAX_SCRATCH_BYTES:,} bytes")
        self._declare(tensor, f"scratch({size // tensor.itemsize}, {_stored(tensor)})", True)
        return tensor

    def assign(self, target: Tensor | Picked, formula: str, *operands: Operand) -> None:
        """Set each element of `target` to `formula`, whose fields are the broadcast `operands`."""
        written = _view(target)
        if written.numel() == 0:
            return
        if _storage(written) not in self._writable:
            raise UserError("it changes its state or a weight in place. Is it in eval mode?")
        views = [_view(x) for x in (target, *operands) if isinstance(x, Tensor | Picked)]
        largest = max(views, key=_distinct_elements).expand(written.shape)
        axes = [axis for axis, size in enumerate(written.shape) if size > 1]
        axes.sort(key=lambda axis: largest.stride()[axis] or math.inf, reverse=True)
        like = next((x for x in reversed(views) if x.dtype != torch.bool), written)
        value = formula.format(*(self._value(x, written.shape, like) for x in operands))
        lines = [f"for i{axis} in range({written.shape[axis]}):" for axis in axes]
        place = self._place(target, written.shape)
        lines.append(f"{place} = {_stored(written)}({_kind(written)}({value}))")
        self._body += [" " * depth + line for depth, line in enumerate(lines)]

    def require(self, holds: Tensor) -> None:
        """Report an index out of range unless that one boolean is true."""
        self._body.append(f"stray |= not {self._place(holds, ())}")

    def compile(self) -> Any:
        lines = [f"def row({', '.join(self.arguments)}):", *self._head, *self._body, "return stray"]
        return _compile("\n ".join(lines), len(self.arguments))

    def _declare(self, tensor: Tensor, memory: str, writable: bool) -> None:
        name = f"m{len(self._head)}"
        # Holding the tensor keeps a later one from taking its address.
        self._memories[_storage(tensor)] = name, tensor
        self._head.append(f"{name} = {memory}")
        if writable:
            self._writable.add(_storage(tensor))

    def _value(self, operand: Operand, shape: Sequence[int], like: Tensor) -> str:
        """A number takes the dtype of `like`."""
        if not isinstance(operand, Tensor | Picked):
            return f"{_kind(like)}({operand})"
        place = self._place(operand, shape)
        return f"({place} != 0)" if _view(operand).dtype == torch.bool else place

    def _place(self, operand: Tensor | Picked, shape: Sequence[int]) -> str:
        """Source for the element at the loops' indices."""
        view = _view(operand).expand(shape)
        self.meet(_view(operand))
        name, first = self._memories[_storage(view)]
        if first.dtype != view.dtype or view.is_neg():
            raise UserError(f"it reads the bits of {first.dtype} as something else")
        strides = [(axis, view.stride(axis)) for axis, size in enumerate(shape) if size > 1]
        terms = [f"{stride} * i{axis}" for axis, stride in strides if stride]
        for entries, stride in operand.moves if isinstance(operand, Picked) else ():
            terms.append(f"{stride} * {self._place(entries, shape)}")
        return f"{name}[{' + '.join([str(view.storage_offset()), *terms])}]"


@lru_cache(maxsize=64)
def _compile(source: str, arguments: int) -> Any:
    names = vars(pointers) | vars(arithmetic) | {"math": math, "inf": np.inf, "nan": np.nan}
    exec(source, names)
    return numba.cfunc(numba.int64(*[numba.int64] * arguments), error_model="numpy")(names["row"])


def _view(operand: Tensor | Picked) -> Tensor:
    return operand.view if isinstance(operand, Picked) else operand


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _distinct_elements(view: Tensor) -> int:
    return math.prod(size for size, stride in zip(view.shape, view.stride(), strict=True) if stride)


def numpy_type(tensor: Tensor) -> np.dtype[Any]:
    unusual = tensor.is_complex() or (tensor.is_floating_point() and tensor.itemsize < 4)
    if unusual or not tensor.is_cpu or tensor.layout != torch.strided:
        raise UserError(f"it has a {tensor.dtype} tensor on {tensor.device}, which numba lacks")
    return np.dtype(str(tensor.dtype).removeprefix("torch."))


def _kind(tensor: Tensor) -> str:
    return f"np.{numpy_type(tensor).name}"


def _stored(tensor: Tensor) -> str:
    # Numba cannot store a boolean through a pointer.
    return "np.uint8" if tensor.dtype == torch.bool else _kind(tensor)
