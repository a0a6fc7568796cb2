"""What `up` writes at one event a second, and the size at which its checkpoints settle."""

import os
import random
import time
from contextlib import closing
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from unittest.mock import patch

import psutil

from benchmarks import data
from benchmarks.data import DataSet
from benchmarks.live import running
from benchmarks.scale import disk
from solar_stream import Event
from solar_stream.checkpoints import publishing
from solar_stream.node import Node
from solar_stream.training.solar.trainer import Goal, Trainer

_SECTOR, _A_CHECKPOINT, _DAY = 512, 10, 86_400


def _written(path: Path) -> int:
    """By anyone, to the device that holds a path. So the machine must be idle otherwise."""
    device = path.stat().st_dev
    counts = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text()
    return int(counts.split()[6]) * _SECTOR


def _click(found: DataSet, rng: random.Random) -> Event:
    """Three in ten are under a query that `train` has not seen."""
    event = rng.choice(found.train if rng.random() < 0.7 else found.test)
    return Event(event.query, [rng.choice(list(event.products))])


def live(found: DataSet, minutes: float) -> None:
    with data.scratch(found.products) as (store, path):
        store.add_events(found.train)
        store.train(device="cpu")
        with running(path) as client:
            os.sync()
            rng, before, start = random.Random(0), _written(path), time.monotonic()
            for second in range(1, int(60 * minutes) + 1):
                client.add_events([_click(found, rng)])
                time.sleep(max(0.0, start + second - time.monotonic()))
            os.sync()
            workers = psutil.Process().children(recursive=True)
            asked = sum(each.io_counters().write_chars for each in workers)
            written = _written(path) - before
    data.row(
        f"`up`, for {minutes:g} minutes: to the disk", f"{written * 60 / minutes / 1e9:.2f} GB/h"
    )
    data.row("the same: passed to `write`", f"{asked * 60 / minutes / 1e9:.2f} GB/h")


def hastened(found: DataSet, hours: int, *, full: bool) -> None:
    """One chunk's checkpoints, without the waiting, from just before midnight. A `full` store has
    trained every input row, and filled its replay buffer."""
    clock = SimpleNamespace(now=time.time() // _DAY * _DAY - 60, time=lambda: clock.now)
    with patch.object(publishing, "time", clock), data.scratch(found.products) as (store, path):
        rng, ids = random.Random(0), [product.id for product in found.products]
        words = (" ".join(rng.randbytes(3).hex() for _ in range(4)) for _ in range(120_000 * full))
        store.add_events([*found.train, *(Event(each, rng.sample(ids, 3)) for each in words)])
        with Node(path) as node, closing(Trainer(node, [0], "cpu")) as trainer:
            (learner,), series = trainer.learners, node.model.chunks[0]
            while trainer.work_left(Goal.end_of(node)):
                trainer.step(wait=0)
            trainer.checkpoint(everything=True)
            folder, chunks = path / "checkpoints" / series.folder, node.config.model.chunks
            seen, written, sizes = {*folder.iterdir()}, 0, []
            for _ in range(hours * 3_600 // _A_CHECKPOINT):
                for _ in range(_A_CHECKPOINT):
                    store.add_events([_click(found, rng)])
                    trainer.step(wait=0)
                clock.now += _A_CHECKPOINT
                learner.checkpoint(exact=False)
                files = {*folder.iterdir()}
                written += sum(file.stat().st_blocks * _SECTOR for file in files - seen)
                seen = files
                sizes.append(chunks * disk(folder) / 1e9)
    name = "a full store" if full else "movies"
    data.row(
        f"{name}: checkpoints over {hours} hours", f"{chunks * written / hours / 1e9:.2f} GB/h"
    )
    data.row(f"{name}: checkpoints kept: mean, most", f"{fmean(sizes):.2f}, {max(sizes):.2f} GB")


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--hours", type=int, default=24)
    arguments = parser.parse_args()
    found = data.load(arguments.data / "movies")
    data.header("At one event a second", "Result")
    if arguments.minutes:
        live(found, arguments.minutes)
    for full in (False, True) if arguments.hours else ():
        hastened(found, arguments.hours, full=full)


if __name__ == "__main__":
    main()
