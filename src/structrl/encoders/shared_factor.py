"""Several thin products with the same tokens, whose gradient is then found by one product.

Autograd would write a gradient as large as the tokens for each, and add them up. That takes longer
than the rest of slot attention. Each is a product of two thin matrices, so those are handed back
instead, as the gradients of two placeholders, and multiplied once all have arrived.
"""

from itertools import batched
from typing import Any

import torch
from torch import Tensor

# Below these, the thin matrices are not thin enough, or the calls cost more than they save.
_MANY_TOKENS, _MANY_NUMBERS = 256, 2**17


class SharedFactor:
    """`tokens[B,N,D]`, to be multiplied by matrices of `rows` rows. The first `uses` are fast."""

    def __init__(self, tokens: Tensor, rows: int, uses: int) -> None:
        self._tokens = tokens
        worthwhile = (
            not torch.compiler.is_compiling()
            and tokens.shape[1] >= _MANY_TOKENS
            and tokens.numel() >= _MANY_NUMBERS
            and tokens.is_cpu
            and tokens.requires_grad
            and not torch.is_autocast_enabled("cpu")
            # A `vmap` would sum each thin matrix over its axis before they are multiplied.
            and not torch._C._are_functorch_transforms_active()
        )
        self._pairs = [*batched(_Placeholders.apply(tokens, rows, uses), 2)] if worthwhile else []

    def after(self, left: Tensor, *, transposed: bool = False) -> Tensor:
        """`left @ tokens`, or `left @ tokens.mT`."""
        if not self._pairs:
            return _product(left, self._tokens, transposed)
        product: Tensor = _Product.apply(left, self._tokens, transposed, *self._pairs.pop())
        return product


def _product(left: Tensor, tokens: Tensor, transposed: bool) -> Tensor:
    return left @ (tokens.mT if transposed else tokens)


class _Placeholders(torch.autograd.Function):
    """For each use, a `[B,rows,N]` and then a `[B,rows,D]`. Their entries are never read."""

    @staticmethod
    def forward(context: Any, tokens: Tensor, rows: int, uses: int) -> tuple[Tensor, ...]:
        context.shapes = [(len(tokens), rows, side) for side in tokens.shape[1:] * uses]
        return tuple(map(tokens.new_empty, context.shapes))

    @staticmethod
    def backward(context: Any, *thin: Tensor) -> tuple[Tensor | None, ...]:
        return torch.cat(thin[::2], dim=1).mT @ torch.cat(thin[1::2], dim=1), None, None

    @staticmethod
    def jvp(context: Any, *changes: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(changes[0].new_empty, context.shapes))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, tokens: Tensor, transposed: bool, *_: Tensor) -> Tensor:
        context.save_for_backward(left, tokens)
        context.save_for_forward(left, tokens)
        context.transposed = transposed
        return _product(left, tokens, transposed)

    @staticmethod
    def backward(context: Any, wanted: Tensor) -> tuple[Tensor | None, ...]:
        left, tokens = context.saved_tensors
        thin = (wanted, left) if context.transposed else (left, wanted)
        return _product(wanted, tokens, not context.transposed), None, None, *thin

    @staticmethod
    def jvp(context: Any, *changes: Tensor) -> Tensor:
        (left, tokens), transposed = context.saved_tensors, context.transposed
        return _product(changes[0], tokens, transposed) + _product(left, changes[1], transposed)
