"""Comparing a block's outputs, whether or not it is random."""

from collections.abc import Callable

import torch
from torch import Tensor

from structrl.testing.subject import Tensors

_SAMPLES = 100


def require(holds: bool | Tensor, problem: str) -> None:
    if not torch.as_tensor(holds).all():
        raise AssertionError(problem)


def seeded(compute: Callable[[], Tensors], seed: int = 0) -> Tensors:
    torch.manual_seed(seed)
    return compute()


def require_same(one: Callable[[], Tensors], other: Callable[[], Tensors], when: str) -> None:
    """From one seed, both give the same."""
    name = _difference(seeded(one), seeded(other))
    require(name is None, f"{name} changes when {when}")


def require_alike(one: Callable[[], Tensors], other: Callable[[], Tensors], when: str) -> None:
    """Both give the same, or the same on average if they are random."""
    first = seeded(one)
    if (name := _difference(first, seeded(other))) is None:
        return
    is_random = any(_difference(first, seeded(one, seed)) for seed in range(1, 4))
    require(is_random, f"{name} changes when {when}")
    runs = [[compute() for _ in range(_SAMPLES)] for compute in (one, other)]
    for name in first:
        a, b = (
            torch.stack([outputs[name] for outputs in run]).double().nan_to_num(neginf=0)
            for run in runs
        )
        # Rare outcomes make a sample's own variance too small, so the range has a say too.
        spread = torch.cat([a, b]).aminmax(dim=0)
        noise = ((a.var(dim=0) + b.var(dim=0)) / _SAMPLES).sqrt() + (
            spread.max - spread.min
        ) / _SAMPLES
        require(
            (a - b).mean(dim=0).abs() <= 6 * noise + 1e-3, f"the mean {name} changes when {when}"
        )


def require_shares(name: str, shares: Tensor, dim: int, over: str) -> None:
    require(shares >= 0, f"{name} must not be negative")
    require((shares.sum(dim) - 1).abs() < 1e-3, f"{name} must sum to one over {over}")


def select(outputs: Tensors, index: object) -> Tensors:
    return {name: output[index] for name, output in outputs.items()}  # type: ignore[index]


def shuffled(count: int) -> Tensor:
    """An order that moves something, and from three elements on is no rotation."""
    return torch.cat([torch.arange(0, count, 2), torch.arange(1, count, 2)]).flip(0)


def _difference(one: Tensors, other: Tensors) -> str | None:
    for name, a in one.items():
        b = other[name]
        scale = a.double().nan_to_num(0, 0, 0).abs().max().item() if a.numel() else 0
        if a.shape != b.shape or not a.double().allclose(b.double(), 0, 1e-4 * scale + 1e-7, True):
            return name
    return None
