"""Running the row functions on a GPU, on torch's current stream and in torch's memory."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from math import ceil, prod
from typing import Any, ClassVar

import numpy as np
import torch
from numba import cuda
from torch import Tensor

from structrl.devices import record
from structrl.search.cpu import Cpu
from structrl.search.kernels.steps import advance
from structrl.search.kernels.tree import Array, Rule, Step, Tree, row_function

# Rows take different branches and wait on memory, so few share a block, and all cores get some.
_ROWS_IN_A_BLOCK = 4


@cache
def kernel(step: Step) -> Any:
    def thread(tree: Tree, arguments: tuple[Any, ...]) -> None:
        b = cuda.grid(1)  # type: ignore[attr-defined]
        if b < len(tree.rows):
            step(b, tree, *arguments)

    return cuda.jit(thread)


@row_function
def advance_row(
    b: int, tree: Tree, rule: Rule, reward: Array, discount: Array, logits: Array, value: Array
) -> None:
    advance(b, tree, rule, reward[b], discount[b], logits[b], value[b])


class Cuda(Cpu):
    """Nothing here waits for the device, except `host`."""

    # A graph's memory pool lives as long as a graph that uses it, and is slow to make anew.
    _last: ClassVar[dict[tuple[torch.device, int], torch.cuda.CUDAGraph]] = {}

    def __init__(self, device: torch.device, graph: bool) -> None:
        self.device = device
        self.graph = graph
        self._tensors: dict[int, Tensor] = {}

    def run(self, step: Step, tree: Tree, *arguments: Any) -> None:
        blocks, stream = ceil(tree.rows.shape[0] / _ROWS_IN_A_BLOCK), self._stream()
        if blocks == 0:
            return
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*under-utilization")
            launch = kernel(step)[blocks, _ROWS_IN_A_BLOCK, stream and cuda.external_stream(stream)]
        launch(tree, arguments)

    def advance(self, tree: Tree, rule: Rule, *answer: Tensor) -> None:
        self.run(advance_row, tree, rule, *map(self.array, answer))

    def selected(self) -> AbstractContextManager[object]:
        return torch.cuda.device(self.device)

    def free_bytes(self) -> int:
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return torch.cuda.mem_get_info(self.device)[0] + cached

    def empty(self, dtype: Any, *shape: int) -> Array:
        dtype = np.dtype(dtype)
        memory = torch.empty(prod(shape) * dtype.itemsize, dtype=torch.uint8, device=self.device)
        array = self._view(memory, dtype, shape)
        self._tensors[id(array)] = memory
        return array

    def tensor(self, array: Array) -> Tensor:
        return self._tensors[id(array)].view(getattr(torch, array.dtype.name)).view(array.shape)

    def array(self, tensor: Tensor) -> Array:
        tensor = tensor.to(self.device, torch.float).contiguous()
        return self._view(tensor, np.dtype(np.float32), tuple(tensor.shape))

    def host(self, array: Array) -> Array:
        return self._tensors[id(array)].numpy(force=True).view(array.dtype).reshape(array.shape)

    def repeat(self, simulate: Callable[[int | Tensor], None], times: int, tree: Tree) -> None:
        number = torch.ones(1, dtype=torch.long, device=self.device)

        def once() -> None:
            simulate(number)
            number.add_(1)

        # The first call compiles the kernel and lets libraries set up, which no graph can hold.
        once()
        key = self.device, self._stream()
        pool = self._last[key].pool() if key in self._last else None
        if graph := record(once, pool) if self.graph and times > 2 else None:
            self._last[key] = graph
        for _ in range(times - 1):
            graph.replay() if graph else once()

    def _stream(self) -> int:
        return int(torch.cuda.current_stream(self.device).cuda_stream)

    def _view(self, memory: Tensor, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
        layout = {
            "version": 2,
            "shape": shape,
            "typestr": dtype,
            "data": (memory.data_ptr(), False),
        }
        return cuda.from_cuda_array_interface(layout, owner=memory, sync=False)
