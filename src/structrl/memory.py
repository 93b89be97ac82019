from contextlib import suppress
from pathlib import Path

import psutil


def free_memory() -> int:
    """The bytes that this process may still take, within a container's or a cluster job's limit."""
    free = int(psutil.virtual_memory().available)
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip())
        for owner in (group, *group.parents):
            with suppress(OSError, ValueError):
                limit = int(Path(f"/sys/fs/cgroup{owner}/memory.max").read_text())
                free = min(free, limit - psutil.Process().memory_info().rss)
    return free
