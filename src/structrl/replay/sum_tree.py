import numpy as np
from numba import njit
from numpy.typing import NDArray


class SumTree:
    """Weights that can be changed, and drawn from, in logarithmic time."""

    def __init__(self, size: int) -> None:
        # A binary heap: node i holds the sum of nodes 2i and 2i + 1, and the weights come last.
        self._first_leaf = 1 << (size - 1).bit_length()
        self._sums = np.zeros(2 * self._first_leaf)

    @property
    def total(self) -> float:
        return float(self._sums[1])

    def __getitem__(self, index: NDArray[np.int64]) -> NDArray[np.float64]:
        return self._sums[self._first_leaf + index]

    def __setitem__(self, index: NDArray[np.int64], weight: NDArray[np.float64] | float) -> None:
        leaves = self._first_leaf + index
        self._sums[leaves] = weight
        _resum(self._sums, leaves)

    def find(self, fraction: NDArray[np.float64]) -> NDArray[np.int64]:
        """The weights at which the running sum passes each `fraction` of the total."""
        return _descend(self._sums, fraction * self.total) - self._first_leaf


@njit(cache=True)
def _resum(sums: NDArray[np.float64], leaves: NDArray[np.int64]) -> None:
    for leaf in leaves:
        node = leaf // 2
        while node > 0:
            sums[node] = sums[2 * node] + sums[2 * node + 1]
            node //= 2


@njit(cache=True)
def _descend(sums: NDArray[np.float64], masses: NDArray[np.float64]) -> NDArray[np.int64]:
    leaves = np.empty(len(masses), np.int64)
    for i, mass in enumerate(masses):
        node = 1
        while 2 * node < len(sums):
            node *= 2
            # Rounding can carry the mass past the total: it must never reach a weight of zero.
            if mass >= sums[node] and sums[node + 1] > 0:
                mass -= sums[node]
                node += 1
        leaves[i] = node
    return leaves
