"""Draws quality against latency, with one panel for each data set."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

Points = Mapping[str, tuple[float, float]]
"""Each engine's seconds for one query, and its nDCG@10."""

_STYLES = [("#d95f02", "o"), ("#d95f02", "^"), ("#555555", "s"), ("#555555", "D")]


def draw(sets: Mapping[str, Points], path: Path) -> None:
    figure = Figure(figsize=(3 * len(sets), 3), layout="constrained")
    panels = figure.subplots(1, len(sets), squeeze=False)[0]
    for panel, (name, points) in zip(panels, sets.items(), strict=True):
        for (engine, (seconds, quality)), (colour, marker) in zip(
            points.items(), _STYLES, strict=True
        ):
            panel.scatter(seconds * 1e3, quality, 60, colour, marker=marker, label=engine)
        panel.margins(0.15)
        panel.set(title=name, xlabel="ms for one query", xlim=(0, None))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("nDCG@10")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "chart"}):
        figure.savefig(
            path, metadata={"Creator": None, "Date": None} if path.suffix == ".svg" else {}
        )
