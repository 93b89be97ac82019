"""Running the row functions on the CPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
import numpy as np
import torch
from torch import Tensor

from structrl.machine import free_memory
from structrl.search.kernels.steps import advance
from structrl.search.kernels.tree import Array, Rule, Step, Tree, row_function
from structrl.search.pointers import pointer
from structrl.threads import shared_threads

# Fewer rows than this are done before other threads would have woken.
_ROWS_FOR_THREADS = 256


def _compile(step: Step, tree: Tree, arguments: tuple[Any, ...], threaded: bool) -> Step:
    """Make a loop of `step` over the rows, for arguments of these types."""
    # Numba's cache looks at this file and at the closure, but not at the files that it calls into.
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    version = crc32(b"".join(sources))

    def serial(tree: Tree, arguments: tuple[Any, ...]) -> int:
        for b in range(len(tree.rows)):
            step(b, tree, *arguments)
        return version

    # A parallel loop can take no tuple within a tuple.
    def parallel(tree: Tree, rule: Rule, first: int, second: int, third: int, fourth: int) -> int:
        for b in numba.prange(len(tree.rows)):
            step(numba.int64(b), tree, rule, first, second, third, fourth)
        return version

    loop: Any = parallel if threaded else serial
    loop.__qualname__ = f"{loop.__name__}_{step.__name__}"
    # Nothing here allocates, so no references need counting.
    options: dict[str, Any] = {"error_model": "numpy", "parallel": threaded, "_nrt": False}
    dispatcher = numba.njit(cache=True, **options)(loop)
    # The bare entry point spares a look at each argument's type, which outlasts a small step.
    entry: Step = dispatcher.compile(tuple(map(numba.typeof, (tree, *arguments))))
    return entry


@row_function
def _advance_by_address(
    b: int, tree: Tree, rule: Rule, reward: int, discount: int, logits: int, value: int
) -> None:
    advance(
        b,
        tree,
        rule,
        pointer(reward, np.float32)[b],
        pointer(discount, np.float32)[b],
        pointer(logits + 4 * b * tree.logits.shape[2], np.float32),
        pointer(value, np.float32)[b],
    )


def in_host_memory(tensor: Tensor, dtype: torch.dtype = torch.float) -> Tensor:
    """The tensor as one block of `dtype`, which may be read at its address while it lives."""
    if tensor.dtype is dtype and tensor.is_cpu and tensor.is_contiguous() and not tensor.is_neg():
        return tensor
    return torch.empty(tensor.shape, dtype=dtype, device="cpu").copy_(tensor)


_LOOPS: dict[tuple[Step, bool], Step] = {}


class Cpu:
    """Holds a search's arrays, and runs its steps. It serves any device that is not CUDA."""

    threaded = False
    """Whether `run` shares the rows among threads, which it can for a rule and four integers."""

    def run(self, step: Step, tree: Tree, *arguments: Any) -> None:
        """Call `step` for each row. Its arguments must have the same dtypes and ranks each time."""
        key, given = (step, self.threaded), arguments if self.threaded else (arguments,)
        if key not in _LOOPS:
            _LOOPS[key] = _compile(step, tree, given, self.threaded)
        _LOOPS[key](tree, *given)

    def advance(self, tree: Tree, rule: Rule, *answer: Tensor) -> None:
        """Run that step, on the simulator's reward, discount, logits and value."""
        # Making an array of each would take longer than a small batch's whole step.
        blocks = tuple(map(in_host_memory, answer))
        self.run(_advance_by_address, tree, rule, *map(Tensor.data_ptr, blocks))

    def selected(self) -> AbstractContextManager[object]:
        """Within this, the machine's device is the current one."""
        return nullcontext()

    def free_bytes(self) -> int:
        return free_memory()

    def empty(self, dtype: Any, *shape: int) -> Array:
        return np.empty(shape, dtype)

    def tensor(self, array: Array) -> Tensor:
        """The memory of an array that `empty` made."""
        return torch.from_numpy(array)

    def array(self, tensor: Tensor) -> Array:
        """A tensor's values, as float32."""
        return in_host_memory(tensor).numpy()

    def host(self, array: Array) -> Array:
        return array

    def repeat(self, simulate: Callable[[int | Tensor], None], times: int, tree: Tree) -> None:
        """Call `simulate` with each simulation's number."""
        # A simulator must not be asked to step from a root that has no legal action.
        if np.count_nonzero(tree.rows["fault"]):
            return
        with shared_threads(len(tree.rows) >= _ROWS_FOR_THREADS) as self.threaded:
            for number in range(1, times + 1):
                simulate(number)
        self.threaded = False
