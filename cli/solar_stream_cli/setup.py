"""Making a store, and adding a host to one."""

from typing import Annotated

import typer

from solar_stream import SolarStreamError
from solar_stream.config import DEFAULT_LANGUAGE, DEFAULT_PRODUCTS, Config
from solar_stream.node import Node, creation, footprint, sync
from solar_stream.operations.switch import Switches
from solar_stream.search.matchers import OPTIONAL
from solar_stream_cli import options, output
from solar_stream_cli.groups import option_group
from solar_stream_cli.options import DEFAULT_STORE, StorePath


@option_group("model", options.model_settings)
def init(
    *,
    products: Annotated[int, typer.Option(help="The expected catalog size.")] = DEFAULT_PRODUCTS,
    language: Annotated[str, typer.Option(help=options.LANGUAGE)] = DEFAULT_LANGUAGE,
    model: dict[str, object],
    kafka: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Keep the log on Kafka.")
    ] = None,
    checkpoints: options.Checkpoints = None,
    enable: Annotated[
        str | None, typer.Option(metavar=",".join(OPTIONAL), help="Optional matchers to switch on.")
    ] = None,
    others: options.Settings = None,
    dry_run: options.DryRun = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Make a store, sized for your catalog.

    Example: solar-stream init --products 50000 --set training.checkpoint_seconds=5
    """
    given = options.settings(others, kafka=kafka, checkpoints=checkpoints) | model
    config = Config.sized_for(products, given, language)
    switches = Switches().turned(config, options.names(enable), on=True)
    if not dry_run:
        creation.create(store, config, *switches)
    made = "Would make" if dry_run else "Made"
    output.say(f"{made} a store for {products:,} products at {store}")
    describe(config)
    output.say("Those are the costs once full. A store starts small and grows as it learns.")
    if switches.names:
        output.say(f"Also on: {', '.join(switches.names)}. `status` shows how far each has got.")


def join(
    checkpoints: Annotated[str, typer.Argument(help="What `init --checkpoints` was given.")],
    others: options.Settings = None,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Add this host to a store, and build its index from the log. It can then serve.

    Example: solar-stream join s3://shop/search
    """
    creation.join(store, options.location(checkpoints), options.settings(others))
    with Node(store) as node, output.progress_bars() as progress:
        try:
            sync.follow(node, progress)
            for view in (node.catalog, node.clicks):
                view.catch_up(node.log, node.log.end(view.topic), progress)
        except SolarStreamError as error:
            raise type(error)(
                f"{error} This host has joined, and `up` will finish its index."
            ) from None
        with node.catalog.db.read() as txn:
            products = output.count(node.catalog.size(txn), "product")
    output.say(f"Joined at {store}, with {products} indexed. Next: solar-stream up")


def describe(config: Config) -> None:
    """Print the model's shape, the kind of log, and the estimated memory and disk."""
    model, kafka, cost = config.model, config.kafka, footprint.estimate(config)
    topics = f"Kafka at {kafka.servers}, topics {kafka.products_topic} and {kafka.events_topic}"
    lines = {
        "Model": f"{output.count(model.chunks, 'chunk')} of {model.buckets:,} buckets, "
        f"{model.inputs:,} inputs, {model.hidden:,} hidden units",
        "Text": f"in the language {config.catalog_language}",
        "Log": topics if kafka.servers else "embedded; it grows by about 100 bytes an event",
        "Memory": f"about {output.size(cost.trainer_memory)} to train "
        f"({output.size(cost.chunk_memory)} a chunk), {output.size(cost.server_memory)} to serve",
        "Disk": f"about {output.size(cost.checkpoint_disk)} of checkpoints, "
        f"{output.size(cost.index_disk)} of index",
    }
    for label, line in lines.items():
        output.say(f"  {label:<8}{line}")
