"""The tree beside PECOS, and the trade-offs of the XR-Linear paper's tables 3 and 4."""

import gc
from functools import partial
from pathlib import Path

from benchmarks import builds, data, rivals
from benchmarks.builds import latency, megabytes, microseconds, quality
from benchmarks.data import DataSet
from benchmarks.relevance import peer_rankings
from benchmarks.rivals import TIMED, in_turns, median_seconds, seconds
from solar_stream import Event, Store
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.models.build import Build
from solar_stream.node import CONFIG, Node
from solar_stream.search.loader import ModelLoader
from solar_stream.training.builder import Builder
from solar_stream.util.progress import silent

_BEAMS = (1, 5, 10, 20, 50, 100)
_THRESHOLDS = (0.1, 0.2, 0.3, 0.45)
_MEASURES = ("nDCG@10", "Recall@100")


def _build(path: Path, threshold: float) -> tuple[float, Checkpoint, Build]:
    """The seconds from the log to a checkpoint, and what was built."""
    with Node(path) as node:
        (path / CONFIG).write_text(node.config.changed({"tree.threshold": threshold}).to_json())
    with Node(path) as node:
        builder = Builder(node, node.log.end("events"), "cpu", silent)
        taken = seconds(partial(builder.publish, ["tree"], wait=False))
        latest, build = (
            node.model.builds["tree"].latest(),
            ModelLoader(node).refresh().built["tree"],
        )
        assert latest
        assert build
        return taken, latest, build


def _in_the_tree(build: Build, found: DataSet) -> float:
    """From the text to the beam's products, which is all that pruning changes."""

    def reach(event: Event) -> object:
        return (query := build.encode(event.query)) and query.reach(build.beam)

    return median_seconds(reach, found.test[:TIMED])


def _beside_pecos(name: str, found: DataSet, store: Store, taken: float, titles: bool) -> None:
    variants = [peer_rankings("XR-Linear", v, found, found.test) for v in ("plain", "titles")]
    theirs = max(data.measure("nDCG@10", each, found.test) for each in variants)
    (ours,) = quality(store, found, ["nDCG@10"], matchers=["tree"])
    data.row(name, "nDCG@10, beside its best variant", ours, theirs, f"{ours - theirs:+.4f}")
    with rivals.xr_linear(found, titles=titles) as xr:
        theirs = xr("train")
        work = "training, titles too" if titles else "training"
        data.row(name, work, f"{taken:.1f} s", f"{theirs:.1f} s", f"{taken / theirs:.2f}")
        times = in_turns(
            lambda: latency(store, found, matchers=["tree"]), lambda: xr("one"), rounds=5
        )
        data.row(name, "one query", *map(microseconds, times), f"{times[0] / times[1]:.2f}")


def run(name: str, found: DataSet) -> None:
    gc.freeze()  # The data set is not ours to pay for.
    with data.scratch(found.products) as (writer, path):
        writer.enable(["tree"])
        writer.add_events(found.train)
        peak, pruned, timings = builds.peak_of_a_build(path), [], []
        for threshold in reversed(_THRESHOLDS):
            taken, latest, build = _build(path, threshold)
            with Store(path) as store:
                scores = quality(store, found, _MEASURES, matchers=["tree"])
            pruned.insert(0, [threshold, *scores, megabytes(latest.info["bytes"])])
            timings.insert(0, partial(_in_the_tree, build, found))
        data.header("Set", "Threshold", *_MEASURES, "Size", "In the tree")
        for cells, time in zip(pruned, in_turns(*timings, rounds=7), strict=True):
            data.row(name, *cells, microseconds(time))
        with Store(path) as store:
            data.header("Set", "Beam", *_MEASURES, "One query")
            timings = [partial(latency, store, found, matchers=["tree"], beam=b) for b in _BEAMS]
            for beam, time in zip(_BEAMS, in_turns(*timings, rounds=7), strict=True):
                scores = quality(store, found, _MEASURES, matchers=["tree"], beam=beam)
                data.row(name, beam, *scores, microseconds(time))
            data.header("Set", "Measure", "Ours", "PECOS", "Difference or ratio")
            _beside_pecos(name, found, store, taken, latest.info["titles"])
            data.row(name, "the builder's peak memory", peak, "", "")


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["movies", "packages", "beauty", "places"])
    arguments = parser.parse_args()
    for name in arguments.sets:
        run(name, data.load(arguments.data / name))


if __name__ == "__main__":
    main()
