"""Letting numba's loops use torch's threads."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FunctionType
from typing import Any

import numba
import torch

type Array = Any


def row_loop(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a function around a `numba.prange`. A new first argument asks for threads."""
    # Numba's cache tells functions apart by name alone.
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ += "_parallel"
    serial, parallel = (
        numba.njit(cache=True, error_model="numpy", parallel=each is twin)(each)
        for each in (function, twin)
    )

    def run(worthwhile: bool, *arguments: Any) -> None:
        with shared_threads(worthwhile) as shared:
            (parallel if shared else serial)(*arguments)

    return run


def shared_threads(worthwhile: bool) -> AbstractContextManager[bool]:
    """Within this, numba has as many threads as torch. It gives whether to use them."""
    return _sharing() if worthwhile and torch.get_num_threads() > 1 else nullcontext(False)


@contextmanager
def _sharing() -> Iterator[bool]:
    wanted, before = torch.get_num_threads(), numba.get_num_threads()
    # Starting numba's threads changes OpenMP's count, which is torch's too.
    if torch.get_num_threads() != wanted:
        torch.set_num_threads(wanted)
    wanted = min(wanted, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if before != wanted:
        numba.set_num_threads(wanted)
    try:
        # The threads of numba's other pools would compete with torch's.
        yield numba.threading_layer() == "omp"  # type: ignore[attr-defined]
    finally:
        if before != wanted:
            numba.set_num_threads(before)
