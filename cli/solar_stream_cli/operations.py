"""Commands for a store's operator. Each works while the store runs."""

import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from solar_stream.node import Node
from solar_stream.operations import backup as backups
from solar_stream.operations import declare as declaration
from solar_stream.operations import forget as erasure
from solar_stream.operations import gaps
from solar_stream.operations import rebuild as rebuilds
from solar_stream.operations import rollback as rollbacks
from solar_stream.operations import trim as trims
from solar_stream_cli import options, output, setup
from solar_stream_cli.groups import option_group
from solar_stream_cli.options import DEFAULT_STORE, StorePath


def backup(folder: Path, store: StorePath = DEFAULT_STORE) -> None:
    """Copy the store to a new folder: its index, its newest checkpoints, and an embedded log.

    Example: solar-stream backup /backups/search-monday
    """
    with Node(store) as node, output.progress_bars() as progress:
        size = backups.back_up(node, folder, progress)
    output.say(f"Backed up {output.size(size)} to {folder}")


def restore(folder: Path, store: StorePath = DEFAULT_STORE) -> None:
    """Make a store from a backup. It can search at once, and write once it is declared.

    Example: solar-stream restore /backups/search-monday --store restored
    """
    with output.progress_bars() as progress:
        backups.restore(folder, store, progress)
    output.say(f"Restored to {store}. Before it writes: solar-stream declare replica, or fork")


def declare(
    kind: Annotated[
        Literal["replica", "fork"], typer.Argument(help="The same store, or a new one.")
    ],
    kafka: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Other brokers than the original's.")
    ] = None,
    checkpoints: options.Checkpoints = None,
    others: options.Settings = None,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Say what a copied or restored store is, so that it may write. Stop its processes first.

    A replica is the same store: it writes to the same topics and shared checkpoints.
    A fork is a new one. It has its own log, which is embedded unless you name new topics.

    Example: solar-stream declare fork --store staging
    """
    given = options.settings(others, kafka=kafka, checkpoints=checkpoints)
    with output.progress_bars() as progress:
        (declaration.replica if kind == "replica" else declaration.fork)(store, given, progress)
    output.say(f"{store} is a {kind}, and can write")


@option_group("model", options.model_settings)
def rebuild(
    *,
    products: Annotated[
        int | None, typer.Option(help="The size to plan for. Default: twice the catalog's.")
    ] = None,
    language: Annotated[str | None, typer.Option(help=options.LANGUAGE)] = None,
    model: dict[str, object],
    others: options.Settings = None,
    device: options.Device = "auto",
    dry_run: options.DryRun = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Train a model of another size or language beside the live one, and switch every host to it.

    Example: solar-stream rebuild --products 500000
    """
    given = options.settings(others) | model
    with Node(store) as node:
        node.refresh(now=True)
        products = rebuilds.default_size(node) if products is None else products
        config = node.config.resized(products, given, language)
        output.say(f"{'Would rebuild' if dry_run else 'Rebuilding'} for {products:,} products")
        setup.describe(config)
        if not dry_run:
            with output.progress_bars() as progress:
                rebuilds.rebuild(node, config, device, progress)
            output.say(f"Switched to {config.model_id}. Running servers and workers follow")


def rollback(
    since: Annotated[
        str | None, typer.Option(help="When the bad events began: 6h ago, or a time in ISO form.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="When they ended. Default: now.")] = None,
    user: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this user's events. It may be hashed.")
    ] = None,
    query: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only the events of this query.")
    ] = None,
    product: Annotated[
        str | None, typer.Option(metavar="ID", help="Only the choices of this product.")
    ] = None,
    dry_run: options.DryRun = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Undo events by time, user, query or product, on every host and for good.

    An event must match all that you give. The times are those at which events reached the log.

    Example: solar-stream rollback --since 2026-01-31T12:00Z --until 2026-01-31T14:30Z --dry-run
    """
    start = None if since is None else options.moment("--since", since)
    end = None if until is None else options.moment("--until", until)
    scope = rollbacks.Scope.of(start, end, user, query, product)
    with Node(store) as node:
        with output.progress_bars() as progress:
            plan = rollbacks.plan(node, scope, progress)
        rows = [
            [name, str(to.generation), time.strftime("%FT%TZ", time.gmtime(to.written))]
            if to
            else [name, "none", "starts again"]
            for name, to in plan.targets.items()
        ]
        output.table(["view", ">goes back to", "written"], rows)
        if not dry_run:
            with output.progress_bars() as progress:
                rollbacks.carry_out(node, plan, progress)
    part = "" if product is None else f"the choice of {product} in "
    output.say(
        f"{'Would undo' if dry_run else 'Undid'} {part}{output.count(plan.records, 'event')}. "
        "The trainers, or `train`, learn the others since those checkpoints again"
    )


def forget(
    users: Annotated[list[str], typer.Argument(help="Their ids, which may be hashed.")],
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Erase users from every host's click counts, and from the embedded log.

    The models are not trained again. To undo what a user taught them, run `rollback --user` first.

    Example: solar-stream forget customer-1041 customer-2210
    """
    with Node(store) as node, output.progress_bars() as progress:
        count = erasure.forget(node, users, progress)
        on_kafka = bool(node.config.kafka.servers)
    output.say(f"Forgot {output.count(count, 'user')}")
    if on_kafka:
        output.note("Their events no longer count, but stay in Kafka until its retention ends.")


def accept_gap(store: StorePath = DEFAULT_STORE) -> None:
    """Let the views go on without records that the log has lost. Run it on an up-to-date host.

    Example: solar-stream accept-gap
    """
    with Node(store) as node, output.progress_bars() as progress:
        accepted = list(gaps.accept(node, progress))
    for line in accepted or ["There is no gap"]:
        output.say(line)


def trim(
    older_than: Annotated[str, typer.Option(help="An age such as 90d, or a time in ISO form.")],
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Delete old events from the embedded log, but none that a view still needs.

    Example: solar-stream trim --older-than 90d
    """
    before = options.moment("--older-than", older_than)
    with Node(store) as node:
        trimmed = trims.trim(node, before)
    output.say(f"Deleted {output.count(trimmed.deleted, 'event')}")
    if trimmed.spared and trimmed.needed_by == trims.BUILDER:
        output.note(f"Kept {trimmed.spared:,} more, as builds learn from the last builder.events.")
    elif trimmed.spared:
        output.note(
            f"Kept {trimmed.spared:,} more, which {trimmed.needed_by} has yet to read, or would "
            "read again from its oldest checkpoint."
        )
