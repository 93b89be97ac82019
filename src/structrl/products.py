"""Matrix products from within compiled loops, so that a few rows are used while in the cache.

Numba's own `dot` needs SciPy, whose threads would compete with torch's, and lays the right-hand
matrix out anew at each call.
"""

from typing import Any

import numba
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from torch import Tensor
from torch.nn.functional import pad

from structrl.arithmetic import intrinsic
from structrl.threads import Array

# A tile's sums fill twelve vector registers, which leaves enough for the factors.
TILE_ROWS, _NARROW, _WIDE = 6, 16, 32
_COLUMNS = _WIDE if torch.backends.cpu.get_cpu_capability() == "AVX512" else _NARROW


def panels(right: Tensor) -> Array:
    """Cut float32 `right[K,N]` into `[panels, K, columns]`. Zeros fill the last panel."""
    if spare := -right.shape[1] % _COLUMNS:
        right = pad(right, (0, spare))
    return torch.unflatten(right.detach(), 1, (-1, _COLUMNS)).transpose(0, 1).contiguous().numpy()


@numba.njit(cache=True)
def padded_width(right: Array) -> int:
    """The columns of all of `right`'s panels."""
    return int(right.shape[0] * right.shape[2])


@numba.njit(cache=True)
def multiply(left: Array, right: Array, product: Array) -> None:
    """Write `left[:, :K]` times the `panels` over the start of `product`. No bound is checked."""
    for panel in range(len(right)):
        for row in range(0, len(left), TILE_ROWS):
            if right.shape[2] == _WIDE:
                _tile(left, right, product, row, panel, _WIDE)
            else:
                _tile(left, right, product, row, panel, _NARROW)


@intrinsic
def _tile(
    _typing: Any, left: Any, right: Any, product: Any, row: Any, panel: Any, width: Any
) -> Any:
    """A few rows times one panel. The sums of a plain loop would not be kept in registers."""
    vector = ir.VectorType(ir.FloatType(), width.literal_value)
    zeros, first_lane = vector(None), ir.VectorType(ir.IntType(32), vector.count)(None)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        *given, top, chosen, _ = values
        kinds, whole = (left, right, product), top.type
        arrays = [context.make_array(kinds[i])(context, builder, x) for i, x in enumerate(given)]

        def address(which: int, *indices: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[which], arrays[which], indices)

        def vector_at(which: int, *indices: Any) -> Any:
            return builder.bitcast(address(which, *indices), vector.as_pointer())

        height, depth = (builder.extract_value(arrays[axis].shape, axis) for axis in (0, 1))
        # In place of a row past the end, the first is worked out again.
        below = [builder.add(top, whole(i)) for i in range(TILE_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", r, height), r, top) for r in below]
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in rows]
        with cgutils.for_range(builder, depth) as loop:
            factors = builder.load(vector_at(1, chosen, loop.index, whole(0)), align=4)
            for r, total in zip(rows, sums, strict=True):
                entry = builder.load(address(0, r, loop.index))
                lone = builder.insert_element(zeros, entry, whole(0))
                spread = builder.shuffle_vector(lone, zeros, first_lane)
                term = builder.fmul(spread, factors, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        column = builder.mul(chosen, whole(vector.count))
        for r, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), vector_at(2, r, column), align=4)

    return types.void(left, right, product, types.intp, types.intp, width), generate
