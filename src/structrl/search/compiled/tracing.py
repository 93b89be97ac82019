"""Turning the calls that code makes of torch into a `Program`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from structrl.errors import UserError
from structrl.search.compiled.primitives import LOWERINGS
from structrl.search.compiled.program import Program

_READ_BACK = "it reads a tensor's values into Python, as `if` and `.item()` do. Use torch.where"
_READERS = {Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__dlpack__, Tensor.item}
_READERS |= {Tensor.__bool__, Tensor.__float__, Tensor.__index__, Tensor.__int__}
_CONSTRUCTORS = {torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor, Tensor.new}
_INDEXERS = {Tensor.__getitem__, Tensor.__setitem__}


@contextmanager
def tracing(program: Program) -> Iterator[None]:
    """Within this, torch computes as ever, and `program` learns to do the same."""
    with _Calls(), _Operations(program):
        yield


class _Calls(TorchFunctionMode):
    """Sees the ways out of torch that are no operations."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        lists = [x for x in tree_leaves(args, lambda x: isinstance(x, list)) if isinstance(x, list)]
        # These read the tensors within a list one by one, unseen.
        hidden: Any = lists if function in _INDEXERS else []
        if function in _CONSTRUCTORS:
            hidden = [x for x in args if isinstance(x, list | tuple)]
        if function in _READERS or _tensors(hidden):
            raise UserError(_READ_BACK)
        return _SUBSTITUTES.get(function, function)(*args, **kwargs or {})


class _Operations(TorchDispatchMode):
    def __init__(self, program: Program) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.program = program

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = operation.name(), kwargs or {}
        for tensor in _tensors([args, kwargs]):
            self.program.meet(tensor)
        with self:
            if (result := operation.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        # Attention has the tag for its dropout, which this form of it never does.
        if torch.Tag.nondeterministic_seeded in operation.tags and "attention_for_cpu" not in name:
            raise UserError(f"it draws random numbers ({name}). Is it in eval mode?")
        if _is_constant(name, args):
            constant = operation(*args, **kwargs)
            self.program.assign(out := self.program.made(constant.clone()), "{}", constant)
            return out
        if torch.Tag.data_dependent_output in operation.tags:
            raise UserError(_READ_BACK)
        if operation.is_view or name == "aten::_unsafe_view":
            return operation(*args, **kwargs)
        if torch.Tag.inplace_view in operation.tags and name != "aten::resize_":
            return operation(*args, **kwargs)
        if name in LOWERINGS:
            return self._lower(operation, args, kwargs)
        with self:
            return _decomposition(operation)(*args, **kwargs)

    def _lower(self, operation: Any, args: Any, kwargs: Any) -> Tensor:
        lower = LOWERINGS[operation.name()]
        if operation._schema.is_mutable:
            # In this order, a write to a weight is refused before it is made.
            lower(self.program, args[0], *args, **kwargs)
            out: Tensor = operation(*args, **kwargs)
        else:
            out = self.program.made(operation(*args, **kwargs).clone())
            lower(self.program, out, *args, **kwargs)
        return out


def _tensors(nested: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor)]


def _is_constant(name: str, args: Any) -> bool:
    """Whether the operation reads no tensor, or only its shape."""
    shaped = name.endswith(("_like", "::lift_fresh")) or name.startswith("aten::new_")
    return shaped or not _tensors(args)


def _decomposition(operation: Any) -> Callable[..., Any]:
    """The same in simpler operations."""
    name = operation.overloadpacket.__name__
    if name.endswith("_") and not name.endswith("__") and hasattr(torch.ops.aten, name[:-1]):
        pure = getattr(torch.ops.aten, name[:-1])
        return lambda first, *args, **kwargs: first.copy_(pure(first, *args, **kwargs))
    if operation is torch.ops.prims.var.default:
        return _variance
    found = _DECOMPOSITIONS.get(name) or decomposition_table.get(operation)
    if found is None:
        raise UserError(f"it calls {name}, for which there is no compiled form")
    return found


def _variance(x: Tensor, dims: list[int], correction: float = 1) -> Tensor:
    squares = (x - x.mean(dims, keepdim=True)).square().sum(dims)
    return squares / (x.numel() / squares.numel() - correction)


def _position(
    extreme: Callable[..., Tensor], x: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor:
    """Where the extreme first is."""
    if dim is None:
        return _position(extreme, x.flatten(), 0).view([1] * x.ndim * keepdim)
    places = torch.arange(x.shape[dim]).view(-1, *[1] * (x.ndim - 1 - dim % x.ndim))
    found = (x == extreme(x, dim, True)) | (x != x)
    return places.where(found, x.shape[dim]).amin(dim, keepdim)


def _extreme(extreme: Callable[..., Tensor], x: Tensor, *axis: Any) -> Any:
    """Along an axis, `max` and `min` give the position too."""
    return (extreme(x, *axis), _position(extreme, x, *axis)) if axis else extreme(x)


def _one_hot(index: Tensor, num_classes: int = -1) -> Tensor:
    """Torch's own reads the indices back, to check them."""
    if num_classes < 0:
        raise UserError("it calls one_hot with no num_classes, which gives no fixed shape")
    return index.new_zeros(*index.shape, num_classes).scatter(-1, index[..., None], 1)


_SUBSTITUTES: dict[Any, Any] = {torch.nn.functional.one_hot: _one_hot}
_DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "__lshift__": torch.bitwise_left_shift,
    "__rshift__": torch.bitwise_right_shift,
    "argmax": partial(_position, torch.amax),
    "argmin": partial(_position, torch.amin),
    "max": partial(_extreme, torch.amax),
    "min": partial(_extreme, torch.amin),
}
