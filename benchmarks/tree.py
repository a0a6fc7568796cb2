"""The tree beside PECOS, and the trade-offs of the XR-Linear paper's tables 3 and 4."""

import gc
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import builds, data, rivals
from benchmarks.builds import latency, megabytes, microseconds, quality
from benchmarks.data import DataSet
from benchmarks.relevance import peer_rankings
from benchmarks.rivals import in_turns, seconds
from solar_stream import Store
from solar_stream.home import CONFIG, Home
from solar_stream.progress import silent
from solar_stream.training.builder import Builder

_BEAMS = (1, 5, 10, 20, 50, 100)
_THRESHOLDS = (0.1, 0.2, 0.3, 0.45)
_MEASURES = ("nDCG@10", "Recall@100")


def _build(path: Path, threshold: float) -> tuple[float, bool]:
    """The seconds from the log to a checkpoint, and whether titles were examples."""
    with closing(Home(path)) as home:
        (path / CONFIG).write_text(home.config.changed({"tree.threshold": threshold}).to_json())
    with closing(Home(path)) as home:
        builder = Builder(home, home.log.end("events"), "cpu", silent)
        taken = seconds(partial(builder.publish, ["tree"], wait=False))
        latest = home.model.builds["tree"].latest()
        assert latest
        return taken, latest.info["titles"]


def _row(store: Store, found: DataSet, beam: int) -> list[object]:
    scores = quality(store, found, _MEASURES, matchers=["tree"], beam=beam)
    (time,) = in_turns(lambda: latency(store, found, matchers=["tree"], beam=beam))
    return [*scores, microseconds(time)]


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
        peak, pruned = builds.peak_of_a_build(path), []
        for threshold in reversed(_THRESHOLDS):
            taken, titles = _build(path, threshold)
            with Store(path) as store:
                size = megabytes(store.status().builds[0].bytes)
                pruned.append([threshold, *_row(store, found, 10), size])
        with Store(path) as store:
            data.header("Set", "Measure", "Ours", "PECOS", "Difference or ratio")
            _beside_pecos(name, found, store, taken, titles)
            data.row(name, "the builder's peak memory", peak, "", "")
            data.header("Set", "Beam", *_MEASURES, "One query")
            for beam in _BEAMS:
                data.row(name, beam, *_row(store, found, beam))
        data.header("Set", "Threshold", *_MEASURES, "One query", "Size")
        for cells in reversed(pruned):
            data.row(name, *cells)


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["movies", "packages", "beauty", "places"])
    arguments = parser.parse_args()
    for name in arguments.sets:
        run(name, data.load(arguments.data / name))


if __name__ == "__main__":
    main()
