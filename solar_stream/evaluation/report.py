"""Renders a comparison as one self-contained HTML page."""

from collections.abc import Callable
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
    return template.render(
        c=comparison, ours=OURS, subject=subject, title_of=title_of, leads=leads, reach=reach
    )
