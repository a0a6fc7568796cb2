"""Making a store."""

from typing import Annotated

import typer

from solar_stream import footprint, home
from solar_stream.config import DEFAULT_PRODUCTS, Config
from solar_stream_cli import output
from solar_stream_cli.options import DEFAULT_STORE, StorePath, pairs


def init(
    products: Annotated[int, typer.Option(help="The expected catalog size.")] = DEFAULT_PRODUCTS,
    chunks: Annotated[int | None, typer.Option(help="K, the number of networks.")] = None,
    buckets: Annotated[int | None, typer.Option(help="B, the outputs of each.")] = None,
    inputs: Annotated[int | None, typer.Option(help="The rows that features hash to.")] = None,
    hidden: Annotated[int | None, typer.Option(help="The hidden units of each network.")] = None,
    seed: Annotated[int | None, typer.Option(help="Gives each chunk's own seed.")] = None,
    kafka: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Keep the log on Kafka.")
    ] = None,
    others: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any other setting. Can be repeated."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the cost.")] = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Make a store, sized for your catalog.

    Example: solar-stream init --products 50000 --set training.checkpoint_seconds=5
    """
    named = {
        "model.chunks": chunks,
        "model.buckets": buckets,
        "model.inputs": inputs,
        "model.hidden": hidden,
        "model.seed": seed,
        "kafka.servers": kafka,
    }
    given = {name: value for name, value in named.items() if value is not None}
    config = Config.sized_for(products, {**pairs("--set", others), **given})
    if not dry_run:
        home.create(store, config)
    output.say(
        f"{'Would make' if dry_run else 'Made'} a store for {products:,} products at {store}"
    )
    _describe(config)


def _describe(config: Config) -> None:
    model, kafka, cost = config.model, config.kafka, footprint.estimate(config)
    topics = f"Kafka at {kafka.servers}, topics {kafka.products_topic} and {kafka.events_topic}"
    lines = {
        "Model": f"{output.count(model.chunks, 'chunk')} of {model.buckets:,} buckets, "
        f"{model.inputs:,} inputs, {model.hidden:,} hidden units",
        "Log": topics if kafka.servers else "embedded; it grows by about 100 bytes an event",
        "Memory": f"about {output.size(cost.trainer_memory)} to train "
        f"({output.size(cost.chunk_memory)} a chunk), {output.size(cost.server_memory)} to serve",
        "Disk": f"about {output.size(cost.checkpoint_disk)} of checkpoints, "
        f"{output.size(cost.index_disk)} of index",
    }
    for label, line in lines.items():
        output.say(f"  {label:<8}{line}")
    output.say("Those are the costs once full. A store starts small and grows as it learns.")
