"""Caps on the memory and the processor time that costly input may take."""

import resource
from contextlib import contextmanager
from pathlib import Path

import psutil

_MIB = 2**20


@contextmanager
def capped(process=None, *, mib, cpu_seconds):
    """Fail if a process, or else this one, grows by more during the block. The system ends it if it
    computes for longer, which unlike a clock does not depend on what else the machine is doing."""
    watched = psutil.Process(process and process.pid)
    Path(f"/proc/{watched.pid}/clear_refs").write_text("5")  # Resets its peak.
    before, used = watched.memory_info().rss, sum(watched.cpu_times()[:2])
    watched.rlimit(resource.RLIMIT_CPU, (int(used + cpu_seconds) + 1, resource.RLIM_INFINITY))
    try:
        yield
    finally:
        assert not (process and process.poll()), "it ran out of processor time"
        watched.rlimit(resource.RLIMIT_CPU, (resource.RLIM_INFINITY,) * 2)
    status = Path(f"/proc/{watched.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
    assert (peak - before) // _MIB <= mib
