"""Accepts that the log has lost records, so that the views go on without them."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from solar_stream.ingest.catalog_writer import CatalogWriter
from solar_stream.log.continuity import TopicHistory
from solar_stream.log.interface import TOPICS, Position, Topic, lag
from solar_stream.node import Node, creation, sync
from solar_stream.util.progress import Progress


def accept(node: Node, progress: Progress) -> Iterator[str]:
    """Record the log's losses in the cluster state, and yield a line that describes each.

    Catalog records that the log has lost are written to it again from this node's index. A later
    loss is a new gap. It is safe to run twice.
    """
    node.check_declared()
    basis = node.refresh(now=True)
    creation.prepare_log(node.config.kafka)
    sync.follow(node, progress)  # A checkpoint of the click counts may close their gap.
    latest = [series.latest() for series in node.model.chunks]
    views = {
        "products": [node.catalog.position()],
        "events": [node.clicks.position(), *(c.cursor.position if c else {} for c in latest)],
    }
    topics, losses = {}, list[str]()
    for topic in TOPICS:
        topics[topic] = _accepted(node, topic, basis.topics[topic], views[topic], losses)
    if topics != basis.topics:
        node.decide(basis, topics=topics)
    yield from losses
    with closing(CatalogWriter(node)) as writer:
        writer.catch_up(progress)
        lossy = topics["products"]
        if (len(lossy.identities) > 1 or lossy.cuts or lag({}, lossy.lost_before)) and (
            count := writer.log_again(progress)
        ):
            yield f"Wrote {count:,} catalog records from this host's index to the log again"


def _accepted(
    node: Node, topic: Topic, history: TopicHistory, views: list[Position], losses: list[str]
) -> TopicHistory:
    raw = node.log.raw
    if (identity := raw.identity(topic)) not in history.identities:
        history = replace(history, identities=[*history.identities, identity])
        losses.append(f"Accepted that the {topic} log was made again; views read it from its start")
    numbering = history.numbering(identity)
    start = numbering.ours(raw.start(topic))
    if lag(history.lost_before, start):
        history = replace(history, lost_before={**history.lost_before, **start})
        missed = max(lag(position, start) for position in views)
        losses.append(
            f"Accepted that old {topic} have expired; views miss up to {missed:,} records"
        )
    for partition, end in numbering.ours(raw.end(topic)).items():
        if (furthest := max(position.get(partition, 0) for position in views)) > end:
            history = replace(history, cuts=[*history.cuts, [partition, end, furthest]])
            losses.append(f"Accepted that the {topic} log lost its last {furthest - end:,} records")
    return history
