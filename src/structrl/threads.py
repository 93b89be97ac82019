"""Letting numba's loops use torch's threads."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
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
    """Within this, numba has no more threads than torch. It gives whether to use them."""
    wanted = torch.get_num_threads()
    if not worthwhile or wanted == 1 or not _shares_torchs_pool():
        return nullcontext(False)
    if wanted >= numba.config.NUMBA_NUM_THREADS:  # type: ignore[attr-defined]
        return nullcontext(True)
    return _limited_to(wanted)


@cache
def _shares_torchs_pool() -> bool:
    """The threads of numba's pools other than OpenMP's would compete with torch's."""
    count = torch.get_num_threads()
    # This starts numba's threads, which changes OpenMP's count, and that is torch's too.
    numba.get_num_threads()
    torch.set_num_threads(count)
    return bool(numba.threading_layer() == "omp")  # type: ignore[attr-defined]


@contextmanager
def _limited_to(count: int) -> Iterator[bool]:
    before = numba.get_num_threads()
    numba.set_num_threads(count)
    try:
        yield True
    finally:
        numba.set_num_threads(before)
