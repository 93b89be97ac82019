"""Arithmetic on returns, as pure functions. A name's `_t` means "on arriving at step t"."""

import torch
from torch import Tensor
from torch.nn.functional import pad

_SLOPE = 0.001


def n_step_return(
    reward_t: Tensor, discount_t: Tensor, value_t: Tensor, n: int, mask: Tensor | None = None
) -> Tensor:
    """Sum n rewards from each step of `[B,T]`, and bootstrap from the value after them.

    `value_t` is the value of the observation that a step leads to. Where fewer than n steps are
    left, in the window or before `mask` turns false, it bootstraps from the last of them.
    """
    real = torch.ones_like(reward_t, dtype=torch.bool) if mask is None else mask
    continues = pad(real[:, 1:], (0, 1))
    target = reward_t + discount_t * value_t
    for _ in range(n - 1):
        target = reward_t + discount_t * pad(target[:, 1:], (0, 1)).where(continues, value_t)
    return target


def squash(x: Tensor) -> Tensor:
    """MuZero's h(x) = sign(x)(√(|x| + 1) − 1) + 0.001x."""
    return x / ((x.abs() + 1).sqrt() + 1) + _SLOPE * x


def unsquash(y: Tensor) -> Tensor:
    """The inverse of `squash`, in a form that subtracts no two near numbers."""
    slope = 1 + 2 * _SLOPE
    ratio = 2 / (slope + (slope**2 + 4 * _SLOPE * y.abs()).sqrt())
    root = y * ratio
    return root * (root.abs() + 2)


def two_hot(x: Tensor, bins: int) -> Tensor:
    """Share each `x` between the two nearest of `bins` whole numbers around 0: `[…,bins]`."""
    reach = bins // 2
    atoms = torch.arange(-reach, reach + 1, device=x.device)
    return (1 - (x.clamp(-reach, reach)[..., None] - atoms).abs()).relu()
