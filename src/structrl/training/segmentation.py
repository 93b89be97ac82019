from typing import Any

import numpy as np
from numpy.typing import NDArray


def foreground_ari(truth: NDArray[Any], guess: NDArray[Any]) -> float:
    """The adjusted Rand index of two labellings, over the pixels where `truth` is not 0.

    It is 1 for the same grouping under any names, and 0 on average for a random one.
    """
    foreground = truth != 0
    truth, guess = truth[foreground].astype(np.int64), guess[foreground].astype(np.int64)
    both = _pairs(truth * (guess.max(initial=0) + 1) + guess)
    in_truth, in_guess = _pairs(truth), _pairs(guess)
    if both == in_truth == in_guess:
        return 1.0
    by_chance = in_truth * in_guess / _pairs(np.zeros_like(truth))
    return (both - by_chance) / ((in_truth + in_guess) / 2 - by_chance)


def _pairs(labels: NDArray[np.int64]) -> int:
    """Count the pairs of pixels that share a label."""
    sizes = np.bincount(labels)
    return int((sizes * (sizes - 1)).sum()) // 2
