"""`train` on a GPU beside the same machine's CPU: its time, and the relevance that it reaches.

`solar-stream check-gpu` gives the examples a second.
"""

from functools import partial

from benchmarks import data
from benchmarks.data import DataSet
from benchmarks.rivals import seconds


def train(found: DataSet, device: str, elias: bool) -> list[object]:
    with data.scratch(found.products) as (store, _):
        store.enable(["elias"] * elias)
        store.add_events(found.train)
        taken = seconds(partial(store.train, device=device))
        alone, whole = (
            data.measure("nDCG@10", data.ranked(store, found.test, *matchers), found.test)
            for matchers in (["elias" if elias else "solar"], [])
        )
        return [f"{taken:.1f} s", alone, whole]


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["movies", "packages", "beauty"])
    parser.add_argument("--devices", nargs="+", default=["cuda", "cpu"])
    parser.add_argument("--elias", action="store_true", help="switch ELIAS on, and score it alone")
    arguments = parser.parse_args()
    sets = {name: data.load(arguments.data / name) for name in arguments.sets}
    for device in arguments.devices:  # Untimed, as it compiles the kernels and starts CUDA.
        first = sets[arguments.sets[0]]
        few = DataSet(first.products[:1_000], [], first.train[:500], first.test[:10], [])
        train(few, device, arguments.elias)
    data.header("Set", "Device", "`train`", "nDCG@10, the matcher alone", "The whole search")
    for name, found in sets.items():
        for device in arguments.devices:
            data.row(name, device, *train(found, device, arguments.elias))


if __name__ == "__main__":
    main()
