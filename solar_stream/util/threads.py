"""Running work on several cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from solar_stream.util.progress import Progress

_T = TypeVar("_T")
_R = TypeVar("_R")


def cores() -> int:
    """Return the number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class ThreadPool:
    """Runs the tasks of a build on several threads, and reports their progress."""

    threads: int
    progress: Progress
    """Called after each task. It may raise, to abandon the build."""

    def map(self, stage: str, work: Callable[[_T], _R], tasks: Sequence[_T]) -> list[_R]:
        """Run `work` on every task, and return the results in the tasks' order."""
        pool, results = ThreadPoolExecutor(self.threads, "build"), []
        try:
            for result in pool.map(work, tasks):
                results.append(result)
                self.progress(stage, len(results), len(tasks))
        finally:
            pool.shutdown(cancel_futures=True)
        return results
