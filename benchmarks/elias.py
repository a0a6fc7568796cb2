"""What each part of ELIAS adds, as in its paper's tables 8 and 9, and what a build costs."""

import copy

from benchmarks import builds, data
from benchmarks.builds import latency, megabytes, microseconds, quality
from benchmarks.data import DataSet
from solar_stream import Store
from solar_stream.checkpoints.blobs import Blobs
from solar_stream.checkpoints.publishing import Publisher
from solar_stream.node import Node
from solar_stream.training import devices
from solar_stream.training.builds import corpus
from solar_stream.training.elias.build import Training
from solar_stream.util.progress import silent
from solar_stream.util.threads import ThreadPool, cores

_MEASURES = ("P@1", "P@5", "nDCG@10", "Recall@100")


def run(name: str, found: DataSet, device: str) -> None:
    with data.scratch(found.products) as (store, path), Node(path) as node:
        store.enable(["elias"])
        store.add_events(found.train)
        peak = builds.peak_of_a_build(path, device)
        (built,) = store.status().builds
        data.header("Set", "Build", "Peak memory", "Size", "One query", *_MEASURES)
        cost = f"{built.seconds:.0f} s", peak, megabytes(built.bytes)
        scores = quality(store, found, _MEASURES, matchers=["elias"])
        data.row(name, *cost, microseconds(latency(store, found, matchers=["elias"])), *scores)

        node.refresh(now=True)
        settings = node.config.elias
        learnt, cursor = corpus.read(node, node.log.end("events"), (), silent)

        def show(stage: str, blobs: Blobs) -> None:
            Publisher(node.model.builds["elias"], node.config).publish(cursor, {}, blobs)
            with Store(path) as served:
                scores = quality(served, found, _MEASURES, matchers=["elias"])
            edges = len(blobs["up"]["ends"]) / len(blobs["products"]["keys"])
            data.row(name, stage, *scores, f"{edges:.2f}")

        data.header("Set", "Stage", *_MEASURES, "Edges a product")
        training = Training(
            learnt, node.config, ThreadPool(cores(), silent), devices.choose(device)
        )
        training.train("stage 1", settings.first_epochs)
        show("stage 1", training.index(0))
        control = copy.deepcopy(training)
        control.train("stage 1", settings.second_epochs)
        show("stage 1, for the epochs of both stages", control.index(0))
        training.adapt()
        training.train("stage 2", settings.second_epochs)
        for threshold in (0, settings.threshold, 0.5):
            show(f"stage 2, pruned at {threshold}", training.index(threshold))
        show("with the re-ranker", training.with_reranker(training.index(settings.threshold)))


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["movies", "packages", "beauty"])
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    for name in arguments.sets:
        run(name, data.load(arguments.data / name), arguments.device)


if __name__ == "__main__":
    main()
