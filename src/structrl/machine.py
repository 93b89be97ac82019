"""What this process may use, within a container's or a cluster job's limits."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def free_memory() -> int:
    """The bytes that it may still take."""
    used = psutil.Process().memory_info().rss
    limits = (int(words[0]) - used for words in _limits("memory.max"))
    return int(min([psutil.virtual_memory().available, *limits]))


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = (int(quota) // int(period) for quota, period in _limits("cpu.max"))
    return max(min([allowed or 1, *quotas]), 1)


def _limits(name: str) -> Iterator[list[str]]:
    """The words of that setting, in each of Linux's control groups above this process."""
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip())
        for owner in (group, *group.parents):
            with suppress(OSError):
                if (words := Path(f"/sys/fs/cgroup{owner}", name).read_text().split())[0] != "max":
                    yield words
