"""Renders a comparison as one self-contained HTML page."""

from collections.abc import Callable, Iterator
from importlib.resources import files

import jinja2

from solar_stream.evaluation.comparison import OURS, Comparison


def render(comparison: Comparison, subject: str, title_of: Callable[[str], str]) -> str:
    """Return the page's HTML. `subject` says what was tested, and `title_of` gives the title for a
    product's id."""
    template: jinja2.Template = jinja2.Template(
        files("solar_stream.evaluation").joinpath("report.html").read_text("utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    leads = [
        (name, group, scores)
        for name, groups in comparison.engines.items()
        for group, scores in groups.items()
        if scores.our_lead is not None
    ]
    ends = [abs(end) for *_, s in leads for end in s.interval or [s.our_lead or 0]]
    reach = max(0.01, *ends)
    charts = {"bars": list(_bars(comparison)), "leads": leads, "reach": reach}
    return template.render(c=comparison, ours=OURS, subject=subject, title_of=title_of, **charts)


def _bars(comparison: Comparison) -> Iterator[tuple[str, dict[str, float]]]:
    """Yield each set of bars, after its title. The bars of one set are of the same queries, so an
    engine that has results for only some gets a set of its own."""
    for group, ours in comparison.engines[OURS].items():
        found = {name: each[group] for name, each in comparison.engines.items() if group in each}
        score = {name: each.metrics[comparison.measure] for name, each in found.items()}
        whole = {name: score[name] for name in found if found[name].queries == ours.queries}
        yield f"{group.capitalize()} queries ({ours.queries:,})", whole
        for name, theirs in found.items():
            if name not in whole:
                pair = {OURS: score[name] + (theirs.our_lead or 0), name: score[name]}
                yield f"The {theirs.queries:,} of those that {name} has results for", pair
