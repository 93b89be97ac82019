"""Several thin products with the same tokens, whose gradient is then found by one product.

Autograd would write a gradient as large as the tokens for each, and add them up. That takes longer
than the rest of slot attention. Each is a product of two thin matrices, so those are handed back
instead, as the gradients of two placeholders, and multiplied once all have arrived.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Below these, the thin matrices are not thin enough, or the calls cost more than they save.
_MANY_TOKENS, _MANY_NUMBERS = 256, 2**17


def products_with(tokens: Tensor, rows: int, uses: int) -> Callable[[Tensor, bool], Tensor]:
    """A function, good for `uses` calls, that multiplies `[B,rows,…]` by `tokens[B,N,D]`.

    Its second argument says whether to transpose the tokens.
    """
    if (
        tokens.shape[1] < _MANY_TOKENS
        or tokens.numel() < _MANY_NUMBERS
        or not (tokens.is_cpu and tokens.requires_grad)
        or torch.compiler.is_compiling()
        or torch.is_autocast_enabled("cpu")
    ):
        return lambda left, transpose: _product(left, tokens, transpose)
    placeholders = iter(_Placeholders.apply(tokens, rows, uses))
    return lambda left, transpose: _Product.apply(
        left, tokens, transpose, next(placeholders), next(placeholders)
    )


def _product(left: Tensor, tokens: Tensor, transpose: bool) -> Tensor:
    return left @ (tokens.mT if transpose else tokens)


class _Placeholders(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(tokens: Tensor, rows: int, uses: int) -> tuple[Tensor, ...]:
        batch, *sides = tokens.shape
        return tuple(tokens.new_empty(batch, rows, side) for side in sides * uses)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        context.sizes = inputs[1:]

    @staticmethod
    def backward(context: Any, *thin: Tensor) -> tuple[Tensor | None, ...]:
        return torch.cat(thin[::2], dim=1).mT @ torch.cat(thin[1::2], dim=1), None, None

    @staticmethod
    def jvp(context: Any, *changes: Any) -> tuple[Tensor, ...]:
        return _Placeholders.forward(changes[0], *context.sizes)


class _Product(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(left: Tensor, tokens: Tensor, transpose: bool, *_placeholders: Tensor) -> Tensor:
        return _product(left, tokens, transpose)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        context.save_for_backward(*inputs[:2])
        context.save_for_forward(*inputs[:2])
        context.transpose = inputs[2]

    @staticmethod
    def backward(context: Any, wanted: Tensor) -> tuple[Tensor | None, ...]:
        left, tokens = context.saved_tensors
        thin = (wanted, left) if context.transpose else (left, wanted)
        return _product(wanted, tokens, not context.transpose), None, None, *thin

    @staticmethod
    def jvp(context: Any, *changes: Tensor) -> Tensor:
        (left, tokens), transpose = context.saved_tensors, context.transpose
        return _product(changes[0], tokens, transpose) + _product(left, changes[1], transpose)
