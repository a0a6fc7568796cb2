"""The `evaluate` command, and how its results are printed."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from solar_stream import Evaluation, InputError, Layout, SearchOptions, Store
from solar_stream.errors import shown
from solar_stream.evaluation import held_out
from solar_stream.evaluation.comparison import OURS, Comparison, Regression, Scores
from solar_stream.evaluation.metrics import CUTOFFS
from solar_stream.formats.reading import Reading
from solar_stream.node import Node
from solar_stream.util import files
from solar_stream_cli import imports, options, output
from solar_stream_cli.groups import option_group
from solar_stream_cli.layouts import with_layout
from solar_stream_cli.options import DEFAULT_STORE, AsJson, StorePath

_REMEDY = "Fix it, or pass --skip-invalid."


@with_layout()
@option_group("chosen", options.matching)
def evaluate(
    sources: options.Files,
    layout: Layout,
    *,
    split_time: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Train a scratch store on the events before this; test on the rest.",
        ),
    ] = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Another engine's results for the queries. Repeat it."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the comparison as an HTML page.")
    ] = None,
    at: Annotated[str, typer.Option(help="The values of k.")] = ",".join(map(str, CUTOFFS)),
    chosen: SearchOptions,
    skip_invalid: options.SkipInvalid = False,
    as_json: AsJson = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Measure results on events that were not learnt, alone or beside BM25 and other engines.

    Example: solar-stream evaluate clicks.csv --split-time 2026-03-01 --report report.html
    """
    try:
        cutoffs = sorted({int(k) for k in at.split(",")})
    except ValueError:
        raise InputError(f"--at takes numbers such as 1,5,10, not {shown(at)}.") from None
    if report and (report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir()):
        raise InputError(f"--report takes an .html file in a folder that exists, not {report}.")
    moment = None if split_time is None else options.moment("--split-time", split_time)
    with (
        Store(store) as opened,
        output.progress_bars() as progress,
        Reading(sources, layout, progress, skip_invalid=skip_invalid, remedy=_REMEDY) as reading,
    ):
        found: Comparison | Evaluation
        if moment is not None or baseline or report:
            from solar_stream.evaluation.trial import Trial, compare  # It loads numba.

            trial = Trial(cutoffs, chosen, baseline or [], moment)
            found = compare(store, reading, trial, progress)
        else:
            with Node(store) as node:
                events = held_out.read(node, reading)
            found = opened.evaluate(events, at=cutoffs, progress=progress, **chosen)
        if report and isinstance(found, Comparison):
            subject = ", ".join(sources) + (f", split at {split_time}" if split_time else "")
            _write_report(report, found, subject, opened)
    if as_json:
        output.say_json(asdict(found))
        return
    imports.describe(reading.mappings, reading.left_out)
    if isinstance(found, Comparison):
        _show_comparison(found)
    else:
        _show(found, cutoffs)


def _write_report(path: Path, comparison: Comparison, subject: str, store: Store) -> None:
    from solar_stream.evaluation import report

    def title_of(id_: str) -> str:
        product = store.get_product(id_)
        return (product and product.title) or id_

    files.replace(path, report.render(comparison, subject, title_of).encode(errors="replace"))


def _show_comparison(found: Comparison) -> None:
    ours = found.engines[OURS]["all"]
    output.say(
        f"Trained on {output.count(found.training_events, 'event')}, and tested on "
        f"{found.test_events:,}, with {ours.queries:,} different queries. Each event counts by "
        "its weight and action"
    )
    if found.unknown_events:
        output.say(f"{found.unknown_events:,} more name no known product, and are left out")
    shown_metrics = [found.measure, *(m for m in ("P@1", "Recall@10") if m in ours.metrics)]

    def figures(scores: Scores) -> list[str]:
        metrics = (f"{scores.metrics[metric]:.3f}" for metric in shown_metrics)
        lead = "" if scores.our_lead is None else f"{scores.our_lead:+.3f}"
        interval = "{:+.3f} to {:+.3f}".format(*scores.interval) if scores.interval else ""
        return [f"{scores.queries:,}", *metrics, f"{scores.empty_rate:.1%}", lead, interval]

    rows = [
        [group, name, *figures(groups[group])]
        for group in found.engines[OURS]
        for name, groups in found.engines.items()
        if group in groups
    ]
    headers = ("count", *shown_metrics, "no hits", "our lead", "95% interval")
    output.say()
    output.table(["queries", "engine", *(f">{name}" for name in headers)], rows)
    for name, regressions in found.regressions.items():
        if regressions:
            output.say()
            output.say(f"Worst regressions from {name}, by {found.measure}")
            rows = list(map(_regression_row, regressions[:5]))
            output.table(["query", ">clicks", ">ours", ">theirs", "clicked"], rows)


def _regression_row(r: Regression) -> list[str]:
    return [r.query, f"{r.weight:,.0f}", f"{r.ours:.2f}", f"{r.theirs:.2f}", " ".join(r.clicked)]


def _show(evaluation: Evaluation, cutoffs: list[int]) -> None:
    kinds = ["P", "nDCG", "Recall", "PSP"]
    rows = [
        [str(k), *(f"{evaluation.metrics[f'{kind}@{k}']:.4f}" for kind in kinds)] for k in cutoffs
    ]
    output.table([">k", *(f">{kind}@k" for kind in kinds)], rows)
    output.say()
    recalls = [f"Recall@{k}" for k in cutoffs]
    rows = [
        [name.replace("_", " "), f"{found['queries']:,}", *(f"{found[r]:.4f}" for r in recalls)]
        for name, found in evaluation.segments.items()
        if found["queries"]
    ]
    output.table(["products", ">events", *(f">{recall}" for recall in recalls)], rows)
    output.say()
    output.say(f"Test events: {evaluation.queries:,}, of which {evaluation.empty:,} had no hits")
