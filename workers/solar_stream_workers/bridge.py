"""`worker bridge`: copies the clicks in other people's topics to our log, without end."""

import threading
from contextlib import closing, suppress

from solar_stream.errors import GapError, UnavailableError
from solar_stream.formats.layout import Layout
from solar_stream.ingest.bridge import Bridge, Upstream
from solar_stream.node import Node
from solar_stream_workers import lifecycle


def run(node: Node, upstream: Upstream, layout: Layout, stop: threading.Event) -> None:
    """Bridge the upstream topics until `stop` is set, waiting out any outage."""

    def work() -> None:
        with closing(Bridge(node, upstream, layout)) as bridge:
            lifecycle.announce(f"Bridging {', '.join(upstream.topics)}")
            lifecycle.repeat(bridge.step, stop)
            with suppress(UnavailableError, GapError):  # Its state is safe without this.
                bridge.chores()

    lifecycle.repeat(work, stop)
