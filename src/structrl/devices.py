"""Getting the most of a processor: few transfers, CUDA graphs and bfloat16."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

# What CUDA's own allocations are aligned to, and so what its libraries may count on.
_ALIGNMENT = 256


def transfer(parts: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    """Move all that are not on `device` to it, in one copy."""
    away = [part for part in parts if part.device != device]
    if not away:
        return list(parts)
    starts = [0, *accumulate(part.nbytes + -part.nbytes % _ALIGNMENT for part in away)]

    def views(memory: Tensor) -> Iterator[Tensor]:
        for start, part in zip(starts, away, strict=False):
            yield memory[start : start + part.nbytes].view(part.dtype).view(part.shape)

    # From pinned memory, a copy need not wait for the work that is ahead of it.
    pinned = away[0].is_cpu and device.type == "cuda"
    memory = torch.empty(starts[-1], dtype=torch.uint8, device=away[0].device, pin_memory=pinned)
    for view, part in zip(views(memory), away, strict=True):
        view.copy_(part.detach())
    arrived = views(memory.to(device, non_blocking=pinned))
    return [part if part.device == device else next(arrived) for part in parts]


def record(work: Callable[[], None], pool: Any = None) -> torch.cuda.CUDAGraph | None:
    """Make a graph of `work` without running it, unless it needs a result from the device."""
    graph = torch.cuda.CUDAGraph()
    try:
        # Not `torch.cuda.graph`, which waits for the device and empties the allocator's cache.
        with torch.cuda.stream(_side_stream(torch.cuda.current_stream())), _refusing_to_wait():
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                work()
            finally:
                graph.capture_end()
    except RuntimeError:
        return None
    return graph


def is_recording(tensor: Tensor) -> bool:
    """Whether work on `tensor` goes into a graph just now, so that its values cannot be read."""
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in it sooner than in float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    cpu = torch.cpu.get_capabilities()
    # On Intel's, AVX-512's instructions for it lose to those for float32. Only AMX's win.
    instructions = "amx_bf16" if "Intel" in cpu.get("cpu_name", "") else "avx512_bf16"
    return device.type == "cpu" and bool(cpu.get(instructions))


def full_precision(like: Tensor) -> AbstractContextManager[object]:
    """Suspend autocast on that tensor's device."""
    kind = like.device.type
    is_on = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    return torch.autocast(kind, enabled=False) if is_on else nullcontext()


@cache
def _side_stream(stream: torch.cuda.Stream) -> torch.cuda.Stream:
    return torch.cuda.Stream(stream.device)


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """Make torch raise before a call that would wait for the device, and so spoil a capture."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode|The CUDA Graph is empty")
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)
