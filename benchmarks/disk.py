"""What `up` writes at one event a second, and the size at which its checkpoints settle."""

import os
import random
import time
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks import data
from benchmarks.data import DataSet
from benchmarks.live import running
from benchmarks.scale import disk
from solar_stream import Event
from solar_stream.node import Node
from solar_stream.training.solar.trainer import Goal, Trainer

_SECTOR, _A_CHECKPOINT = 512, 10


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
    """One chunk's checkpoints, without the waiting. A `full` store has trained every input row,
    and filled its replay buffer. Its size is the most that is reached, were each checkpoint that is
    kept for a day as large as the largest."""
    with data.scratch(found.products, {"checkpoints.days": 0}) as (store, path):
        rng, ids = random.Random(0), [product.id for product in found.products]
        words = (" ".join(rng.randbytes(3).hex() for _ in range(4)) for _ in range(120_000 * full))
        store.add_events([*found.train, *(Event(each, rng.sample(ids, 3)) for each in words)])
        with Node(path) as node, closing(Trainer(node, [0], "cpu")) as trainer:
            (learner,), series = trainer.learners, node.model.chunks[0]
            while trainer.work_left(Goal.end_of(node)):
                trainer.step(wait=0)
            trainer.checkpoint(everything=True)
            folder, chunks = path / "checkpoints" / series.folder, node.config.model.chunks
            seen, written, largest, most = {*folder.iterdir()}, 0, 0, 0
            for _ in range(hours * 3_600 // _A_CHECKPOINT):
                for _ in range(_A_CHECKPOINT):
                    store.add_events([_click(found, rng)])
                    trainer.step(wait=0)
                learner.checkpoint(exact=False)
                written += sum(
                    file.stat().st_blocks * _SECTOR for file in {*folder.iterdir()} - seen
                )
                seen, latest = {*folder.iterdir()}, series.usable()[0]
                largest = max(largest, sum((folder / name).stat().st_size for name in latest.files))
                most = max(most, disk(folder))
    name = "a full store" if full else "movies"
    data.row(
        f"{name}: checkpoints over {hours} hours", f"{chunks * written / hours / 1e9:.2f} GB/h"
    )
    size = max(most + largest, 3 * largest)
    data.row(f"{name}: checkpoints kept", f"{chunks * size / 1e9:.2f} GB")


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--hours", type=int, default=12)
    arguments = parser.parse_args()
    found = data.load(arguments.data / "movies")
    data.header("At one event a second", "Result")
    if arguments.minutes:
        live(found, arguments.minutes)
    for full in (False, True) if arguments.hours else ():
        hastened(found, arguments.hours, full=full)


if __name__ == "__main__":
    main()
