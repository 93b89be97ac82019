"""What compiled loops share: mostly functions of numbers that work on several at once."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import extending
from numpy import float32 as f32

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic(prefer_literal=True)


def _inlined(*liberties: str) -> Callable[[Callable[..., Any]], Any]:
    return numba.njit(fastmath=set(liberties), error_model="numpy", forceinline=True)


@_inlined("reassoc", "contract")
def add_product(total: Any, left: Any, right: Any) -> Any:
    """The terms of such a sum may be taken in any order."""
    return total + left * right


@_inlined("contract")
def multiply_add(total: Any, left: Any, right: Any) -> Any:
    return total + left * right


@_inlined("contract")
def _split(x: Any) -> tuple[Any, Any, Any]:
    """Two powers of two and an r near 0, such that exp(x) is their product times 1 + r.

    One power would overflow before the result does. The C library's exp takes a number at a time.
    """
    x = f32(-104) if x < f32(-104) else f32(89) if x > f32(89) else x
    whole = np.rint(x * f32(1 / np.log(2)))
    # ln 2 in two parts, of which the first times any `whole` is exact.
    t = x - whole * f32(355 / 512) - whole * f32(np.log(2) - 355 / 512)
    series = f32(1 / 24) + t * (f32(1 / 120) + t * (f32(1 / 720) + t * f32(1 / 5040)))
    rest = t + t * t * (f32(1 / 2) + t * (f32(1 / 6) + t * series))
    power = np.int32(whole if whole == whole else f32(0))
    return _two_to(power >> 1), _two_to(power - (power >> 1)), rest


@_inlined()
def _two_to(power: Any) -> Any:
    return np.int32((power + 127) << 23).view(f32)


@_inlined("contract")
def exp(x: Any) -> Any:
    first, second, rest = _split(x)
    return (first + first * rest) * second


@_inlined("contract")
def expm1(x: Any) -> Any:
    first, second, rest = _split(x)
    return (first * rest + (first - f32(1) / second)) * second


@_inlined("contract")
def tanh(x: Any) -> Any:
    """A ratio of polynomials, fitted to a relative error of 2e-8 up to 9, where tanh is 1."""
    x = f32(-9) if x < f32(-9) else f32(9) if x > f32(9) else x
    s = x * x
    odd = f32(0.0034989962) + s * (f32(2.06612647e-5) + s * f32(1.34198249e-8))
    even = f32(0.0258902068) + s * (f32(3.29103858e-4) + s * f32(7.80473059e-7))
    odd, even = f32(0.133839804) + s * odd, f32(0.467173019) + s * even
    y = (x + x * s * odd) / (f32(1) + s * even)
    return f32(-1) if y < f32(-1) else f32(1) if y > f32(1) else y
