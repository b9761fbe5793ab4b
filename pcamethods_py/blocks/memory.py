"""Refusing work that cannot fit in memory, and keeping the allocator from slowing the work that can."""

from pathlib import Path

import numpy as np

_ALWAYS_FITS = 2**27
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")

# glibc hands freed arrays back to the system, to be faulted in again each round, until it has seen one larger
# freed (mallopt(3), M_MMAP_THRESHOLD). This one is never touched, and saves a quarter of a small fit's time.
np.empty(30_000_000, dtype=np.uint8)


def available() -> int:
    """The bytes that this process may still take, by the machine's, the container's and its own limits."""
    import psutil

    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    if (
        hasattr(psutil, "RLIMIT_AS")
        and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY
    ):
        room.append(limit - used.vms)
    if _CGROUP_LIMIT.is_file() and (text := _CGROUP_LIMIT.read_text().strip()).isdigit():
        room.append(int(text) - used.rss)
    return max(min(room), 0)


def require_memory(n_bytes: float, work: str, way_out: str) -> None:
    """Raise MemoryError, with the estimate and the way out, if `work` needs more than there is."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (room := available()):
        raise MemoryError(
            f"{work} needs about {n_bytes / 1e9:.2f} GB, and {room / 1e9:.2f} GB is free. {way_out}"
        )
