"""The memory that this process may still take, in a container too."""

from pathlib import Path

import psutil

_CGROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# For each version of Linux's control groups: the folder, the limit, the use, and the part of that
# use which the kernel frees when it must.
_VERSIONS = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def available_memory() -> int:
    """In bytes. psutil reports the host's, whatever limit a container or a batch system has set."""
    rooms = [psutil.virtual_memory().available]
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    own = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines]
    for group in {Path(), *own, *(parent for path in own for parent in path.parents)}:
        for folder, *files, cached in _VERSIONS:
            place = _CGROUPS / folder / group
            try:
                limit, used = (int((place / name).read_text()) for name in files)
                counts = dict(map(str.split, (place / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # There is no such group, or its limit is "max".
                continue
            rooms.append(limit - used + int(counts.get(cached, 0)))
    return max(0, min(rooms))
