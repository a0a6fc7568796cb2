"""Examples a second through one chunk at the paper's size: 100,000 x 4,096 x 30,000."""

import argparse

import torch

from benchmarks import data, generated
from benchmarks.rivals import seconds
from solar_stream.log.cursor import Accepted, Cursor
from solar_stream.log.interface import Entry
from solar_stream.node import Node
from solar_stream.training import devices
from solar_stream.training.answers import Lesson
from solar_stream.training.solar.learner import Learner, packed

_PAPER = {"model.inputs": 100_000, "model.hidden": 4_096, "model.buckets": 30_000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--events", type=int, default=50_000)
    arguments = parser.parse_args()
    device, entry = devices.choose(arguments.device), Entry(0, 0, 0.0, None, None)
    events = list(generated.Catalog(generated.FAMILY * arguments.events).train())
    lessons = [
        Lesson(
            each.query,
            each.query,
            b"",
            dict.fromkeys(each.products, 1.0),
            Accepted(entry, each),
            None,
        )
        for each in events
    ]
    data.header("Device", "Buckets a step", "New events a second", "Examples a second")
    for negatives in (128, 30_000):
        settings = _PAPER | {"training.negatives": negatives}
        with data.scratch([], settings) as (_, path), Node(path) as node:
            config, learner = node.config, Learner(node.config, 0, node.model.chunks[0], device)

        def learn(count: int, learner: Learner = learner) -> None:
            learner.learn(packed(lessons[:count]), Cursor())
            learner.replay(learner.replays_pending)
            if device.type == "cuda":
                torch.cuda.synchronize(device)

        learn(config.training.batch)
        rate = len(events) / seconds(learn, len(events))
        data.row(
            torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
            "sampled" if negatives < 30_000 else "all, as in the paper",
            f"{rate:,.0f}",
            f"{rate * (1 + config.training.replays):,.0f}",
        )


if __name__ == "__main__":
    main()
