"""What the benchmarks of the tree and of ELIAS share."""

import re
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

from benchmarks import data
from benchmarks.data import COMMAND, DataSet
from benchmarks.rivals import TIMED, median_seconds
from solar_stream import SearchOptions, Store


def quality(
    store: Store, found: DataSet, measures: Sequence[str], **options: Unpack[SearchOptions]
) -> list[float]:
    depth = max(int(name.partition("@")[2]) for name in measures)
    results = store.search_batch([e.query for e in found.test], depth, fields=(), **options)
    rankings = [[hit.id for hit in result.hits] for result in results]
    return [data.measure(name, rankings, found.test) for name in measures]


def latency(store: Store, found: DataSet, **options: Unpack[SearchOptions]) -> float:
    """The median seconds for one query's top 10."""
    search = partial(store.search, fields=(), **options)
    return median_seconds(search, [event.query for event in found.test[:TIMED]])


def peak_of_a_build(path: Path, device: str = "cpu") -> str:
    """The resident memory of the process that `worker builder` starts."""
    command = [COMMAND, "worker", "builder", "--once", f"--device={device}", f"--store={path}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        peak, status = 0, Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            if found := re.search(r"VmHWM:\s+(\d+)", status.read_text()):
                peak = int(found[1])
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit("The build failed.")
    return megabytes(1_024 * peak)


def megabytes(size: float) -> str:
    return f"{size / 2**20:,.0f} MB"


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.0f} µs"
