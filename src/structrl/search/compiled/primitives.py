"""The loops that each of torch's primitive operations comes to.

A function here is given the program, the operation's result, and then its arguments.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import gcd
from typing import Any

import torch
from torch import Tensor

from structrl.errors import UserError
from structrl.search.compiled.program import Picked, Program

type Lowering = Callable[..., None]

_OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "remainder": "%", "pow": "**",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
    "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^",
}  # fmt: skip
_AS_IN_NUMPY = [
    "abs", "ceil", "cos", "cosh", "exp", "exp2", "expm1", "floor", "isfinite", "log", "log10",
    "log1p", "log2", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
]  # fmt: skip
_FORMULAS = (
    {name: f"{{}} {operator} {{}}" for name, operator in _OPERATORS.items()}
    | {name: f"np.{name}({{}})" for name in _AS_IN_NUMPY}
    | {name: f"np.{name}({{}}, {{}})" for name in ("fmod", "maximum", "minimum")}
    | {name: f"math.{name}({{}})" for name in ("acos", "asin", "atan", "erf", "erfc")}
    | {
        "atan2": "math.atan2({}, {})",
        "bitwise_not": "~{}",
        "div": "{} / {}",
        "neg": "-{}",
        "reciprocal": "np.reciprocal({})",
        "round": "np.rint({})",
        "rsqrt": "np.reciprocal(np.sqrt({}))",
        "shift_left": "{0} << {1} if 0 <= {1} < 64 else 0",
        "shift_right_arithmetic": "{0} >> ({1} if 0 <= {1} < 64 else 63)",
        "sign": "np.int8({0} > 0) - np.int8({0} < 0)",
        "signbit": "math.copysign(1.0, np.float64({})) < 0",
        "where": "{1} if {0} else {2}",
    }
)
_FLOAT32_FORMULAS = {name: f"{name}({{}})" for name in ("exp", "expm1", "tanh")}
# These two round toward zero, and Python's round down.
_ROUNDED_AWAY = "(({0} % {1} != 0) & (({0} < 0) != ({1} < 0)))"
_INTEGER_FORMULAS = {
    "div": "{0} // {1} + " + _ROUNDED_AWAY,
    "fmod": "{0} % {1} - {1} * " + _ROUNDED_AWAY,
}


def _elementwise(name: str, program: Program, out: Tensor, *operands: Any) -> None:
    special = _FLOAT32_FORMULAS if out.dtype == torch.float else {}
    special = special if out.is_floating_point() else _INTEGER_FORMULAS
    program.assign(out, special.get(name, _FORMULAS[name]), *operands)


def _copy(program: Program, out: Tensor, source: Tensor, *_: Any, **__: Any) -> None:
    program.assign(out, "{}", source)


def _copy_into(program: Program, out: Tensor, _target: Tensor, source: Tensor, *_: Any) -> None:
    program.assign(out, "{}", source)


def _fill(program: Program, out: Tensor, _like: Tensor, value: float) -> None:
    program.assign(out, "{}", value)


def _concatenate(program: Program, out: Tensor, parts: Sequence[Tensor], dim: int) -> None:
    for place, part in zip(out.split([part.shape[dim] for part in parts], dim), parts, strict=True):
        program.assign(place, "{}", part)


def _reduce(
    formula: str, start: int | None, program: Program, out: Tensor, x: Tensor, dims: list[int]
) -> None:
    """With no `start`, the first element serves."""
    x = x.movedim(dims, list(range(len(dims))))
    program.assign(out, "{}", x[(0,) * len(dims)] if start is None else start)
    program.assign(out.expand(x.shape), formula, out, x, 1)


def _accumulate(program: Program, out: Tensor, x: Tensor, dim: int, dtype: Any = None) -> None:
    program.assign(out, "{}", x)
    out = out.movedim(dim, 0)
    program.assign(out[1:], "{} + {}", out[1:], out[:-1])


def _multiply(program: Program, out: Tensor, left: Tensor, right: Tensor) -> None:
    program.assign(out, "{}", 0)
    totals, left, right = torch.broadcast_tensors(
        out.unsqueeze(-2), left.unsqueeze(-1), right.unsqueeze(-3)
    )
    # Where the inner loop runs along the totals, each is fetched once for several terms. Those
    # keep their order, or the compiler would gather them, which is slow. Four totals it shuffles.
    along = right.stride(-1) < right.stride(-2) and right.shape[-1] > 4
    terms, add = (gcd(right.shape[-2], 8), "multiply_add(") if along else (1, "add_product(")
    factors = [x[..., term::terms, :] for term in range(terms) for x in (left, right)]
    formula = add * terms + "{}" + ", {}, {})" * terms
    program.assign(totals[..., ::terms, :], formula, totals[..., ::terms, :], *factors)


def _move(program: Program, index: Tensor, x: Tensor, dim: int, wraps: bool) -> tuple[Tensor, int]:
    """An index into that axis, made safe, and its stride."""
    if index.dtype not in (torch.int, torch.long):
        raise UserError("it indexes by a mask, which gives no fixed shape. Use torch.where")
    size = x.shape[dim]
    inside = f"({-size * wraps} <= {{0}}) & ({{0}} < {size})"
    holds = program.made(torch.empty((), dtype=torch.bool))
    program.assign(holds, "{}", True)
    program.assign(holds.expand(index.shape), f"{{1}} & {inside}", index, holds)
    program.require(holds)
    safe = program.made(torch.empty(index.shape, dtype=torch.long))
    program.assign(safe, f"({{0}} + {size} * ({{0}} < 0)) * ({inside})", index)
    return safe, x.stride(dim)


def _along(program: Program, x: Tensor, dim: int, index: Tensor) -> Picked:
    """What `gather` reads and `scatter` writes."""
    strides = list(x.stride())
    strides[dim] = 0
    return Picked(x.as_strided(index.shape, strides), [_move(program, index, x, dim, False)])


def _indexed(
    program: Program, x: Tensor, indices: Sequence[Tensor | None], wraps: bool = True
) -> Picked:
    """`x[indices]`, by NumPy's rule: the indices' axes come first unless they are adjacent."""
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    moves = [_move(program, index, x, dim, wraps) for dim, index in given.items()]
    picked = torch.broadcast_shapes(*(index.shape for index in given.values()))
    at = min(given) if max(given) - min(given) < len(given) else 0
    axes = [(x.shape[dim], x.stride(dim)) for dim in range(x.ndim) if dim not in given]
    trailing = (..., *[None] * (len(axes) - at))
    axes[at:at] = [(size, 0) for size in picked]
    view = x.as_strided([size for size, _ in axes], [stride for _, stride in axes])
    return Picked(view, [(index[trailing], stride) for index, stride in moves])


def _gather(program: Program, out: Tensor, x: Tensor, dim: int, index: Tensor, **_: Any) -> None:
    program.assign(out, "{}", _along(program, x, dim, index))


def _index(program: Program, out: Tensor, x: Tensor, indices: Sequence[Tensor | None]) -> None:
    program.assign(out, "{}", _indexed(program, x, indices))


def _index_select(program: Program, out: Tensor, x: Tensor, dim: int, index: Tensor) -> None:
    indices = [*[None] * (dim % x.ndim), index.reshape(-1)]
    program.assign(out, "{}", _indexed(program, x, indices, wraps=False))


def _reverse(program: Program, out: Tensor, x: Tensor, dims: Sequence[int]) -> None:
    # Torch has no negative strides.
    moves = [
        (torch.arange(x.shape[dim]).flip(0).view(-1, *[1] * (x.ndim - 1 - dim)), x.stride(dim))
        for dim in dims
    ]
    strides = [0 if dim in dims else stride for dim, stride in enumerate(x.stride())]
    program.assign(out, "{}", Picked(x.as_strided(x.shape, strides), moves))


def _scatter(
    formula: str, program: Program, out: Tensor, x: Tensor, dim: int, index: Tensor, values: Any
) -> None:
    program.assign(out, "{}", x)
    places = _along(program, out, dim, index)
    values = values[tuple(map(slice, index.shape))] if isinstance(values, Tensor) else values
    program.assign(places, formula, places, values)


def _index_put(
    program: Program,
    out: Tensor,
    x: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
) -> None:
    formula, mask = "{0} + {1}" if accumulate else "{1}", indices[0]
    if len(indices) == 1 and mask is not None and mask.dtype == torch.bool and values.ndim == 0:
        mask = mask[(..., *[None] * (x.ndim - mask.ndim))]
        program.assign(out, f"({formula}) if {{2}} else {{0}}", x, values, mask)
    else:
        program.assign(out, "{}", x)
        places = _indexed(program, out, indices)
        program.assign(places, formula, places, values)


LOWERINGS: dict[str, Lowering] = {
    **{f"prims::{name}": partial(_elementwise, name) for name in _FORMULAS},
    "prims::sum": partial(_reduce, "add_product({}, {}, {})", 0),
    "prims::prod": partial(_reduce, "{} * {}", 1),
    "prims::amax": partial(_reduce, "np.maximum({}, {})", None),
    "prims::amin": partial(_reduce, "np.minimum({}, {})", None),
    "prims::cat": _concatenate,
    "prims::clone": _copy,
    "prims::convert_element_type": _copy,
    "prims::fill": _fill,
    "prims::rev": _reverse,
    "aten::_to_copy": _copy,
    "aten::bmm": _multiply,
    "aten::clone": _copy,
    "aten::copy": _copy_into,
    "aten::copy_": _copy_into,
    "aten::cumsum": _accumulate,
    "aten::gather": _gather,
    "aten::index.Tensor": _index,
    "aten::index_put": _index_put,
    "aten::index_select": _index_select,
    "aten::mm": _multiply,
    "aten::scatter.src": partial(_scatter, "{1}"),
    "aten::scatter.value": partial(_scatter, "{1}"),
    "aten::scatter_add": partial(_scatter, "{} + {}"),
}
