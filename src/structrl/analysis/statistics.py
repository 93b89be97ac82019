"""From Agarwal et al., Deep Reinforcement Learning at the Edge of the Statistical Precipice."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structrl.errors import UserError

Array = NDArray[np.float64]

LEAST_SEEDS = 3
RESAMPLES = 2000
_STEADY_LINES = 3


class Estimate(NamedTuple):
    """A value and its 95% interval, which is `None` if a task has fewer than three seeds."""

    value: Any
    low: Any = None
    high: Any = None


def iqm(scores: Sequence[ArrayLike], seed: int = 0) -> Estimate:
    """The mean of the middle half of all scores, given as `[seeds,…]` for each task.

    Seeds are resampled within each task. Further axes, such as a curve's, are kept.
    """

    def middle_mean(tasks: list[Array]) -> Array:
        pooled = np.sort(np.concatenate(tasks, axis=1), axis=1)
        cut = pooled.shape[1] // 4
        return np.asarray(pooled[:, cut : pooled.shape[1] - cut].mean(axis=1))

    return _bootstrap(middle_mean, scores, seed)


def probability_of_improvement(
    scores: Sequence[ArrayLike], others: Sequence[ArrayLike], seed: int = 0
) -> Estimate:
    """The chance that a run beats one of `others` on a random task. A tie counts half."""
    if len(scores) != len(others):
        raise UserError(f"both must have the same tasks, not {len(scores)} and {len(others)}")

    def chance(both: list[Array]) -> Array:
        pairs = zip(both[: len(scores)], both[len(scores) :], strict=True)
        leads = [np.sign(x[:, :, None] - y[:, None]).mean(axis=(1, 2)) for x, y in pairs]
        return np.asarray((1 + np.mean(leads, axis=0)) / 2)

    return _bootstrap(chance, [*scores, *others], seed)


def recovery_steps(steps: ArrayLike, returns: ArrayLike, change: int, until: float = inf) -> float:
    """The steps from a `change` until returns are back within a tenth of what they were.

    That is their mean over the three lines before, and they must stay there for three lines. It is
    infinite if that is not seen by the step `until`, and NaN if the run began at that level.
    """
    steps, returns = np.asarray(steps), np.asarray(returns, float)
    before = returns[steps <= change][-_STEADY_LINES:]
    if not len(before) or (level := before.mean() - abs(before.mean()) / 10) <= returns[0]:
        return np.nan
    after = (steps > change) & (steps <= until)
    back = returns[after] >= level
    for line, step in enumerate(steps[after]):
        if back[line : line + _STEADY_LINES].sum() == _STEADY_LINES:
            return float(step - change)
    return inf


def _bootstrap(
    statistic: Callable[[list[Array]], Array], scores: Sequence[ArrayLike], seed: int
) -> Estimate:
    """Percentile intervals. `statistic` takes each stratum as `[resamples, seeds,…]`."""
    strata = [np.asarray(part, float) for part in scores]
    if not strata or not all(x.ndim and len(x) and np.isfinite(x).all() for x in strata):
        raise UserError("scores must hold a list of finite numbers for each task")
    value = statistic([part[None] for part in strata])[0]
    if min(map(len, strata)) < LEAST_SEEDS:
        return Estimate(value)
    rng = np.random.default_rng(seed)
    drawn = [part[rng.integers(len(part), size=(RESAMPLES, len(part)))] for part in strata]
    return Estimate(value, *np.quantile(statistic(drawn), [0.025, 0.975], axis=0))
