"""Commands that look at a store and change nothing."""

import base64
import time
from dataclasses import asdict

from solar_stream import ChunkStatus, InputError, RejectedRecord, Store, StoreError
from solar_stream.config import FORMAT_1_LANGUAGE
from solar_stream.errors import shown
from solar_stream_cli import output
from solar_stream_cli.options import DEFAULT_STORE, AsJson, StorePath


def status(as_json: AsJson = False, store: StorePath = DEFAULT_STORE) -> None:
    """Show how far the index and each chunk have come, and anything that needs attention.

    Example: solar-stream status --json
    """
    with Store(store) as opened:
        found = opened.status()
    if as_json:
        output.say_json(asdict(found))
        return
    output.say(f"Model     {found.model}, on the {found.log} log")
    unset = "none yet, so plurals are not found; see `solar-stream rebuild --language`"
    output.say(f"Language  {unset if found.language == FORMAT_1_LANGUAGE else found.language}")
    output.say(f"Products  {found.products:,}, with {found.products_lag:,} changes to index")
    output.say(f"Events    {found.events:,}, with {found.events_lag:,} to index")
    if found.sampled_events:
        sample = output.count(found.sampled_events, "sampled event")
        output.say(f"Unknown   {found.unknown_share:.1%} of {sample} name no known product")
    output.say(f"Ranker    {output.count(found.ranker_examples, 'example')}")
    if (check := found.ranker_check).queries:
        output.say(
            f"Check     nDCG@10 {check.serving:.3f} on {check.queries:,} unseen; the ranker before "
            f"{check.previous:.3f}, words alone {check.words:.3f}"
        )
    for build in found.builds:
        state = ["no build yet"]
        if build.generation:
            age = _age(time.time() - build.checkpoint_time)
            state = [output.described(build), f"{age}, {output.count(build.lag, 'event')} behind"]
        state += [f"building on {build.worker}"] if build.worker else []
        output.say(f"{build.matcher:<10}{'; '.join(state)}")
    if found.encoder:
        waiting = output.count(found.vectors_lag, "product")
        output.say(f"semantic  the model {found.encoder}, with {waiting} to encode")
    if bad := found.rejected_products + found.rejected_events:
        output.say(f"Rejected  {output.count(bad, 'bad record')}; see `solar-stream rejected`")
    for count, what in ((found.skipped_events, "Undone"), (found.missed_events, "Lost")):
        if count:
            output.say(f"{what:<10}{output.count(count, 'event')}")
    for warning in found.warnings:
        output.say(f"Warning   {warning}")
    if found.chunks:
        output.say()
        headers = [">chunk", ">events learnt", ">lag", ">accuracy", ">checkpoint", "in search"]
        output.table([*headers, "worker"], map(_chunk_row, found.chunks))


def _chunk_row(chunk: ChunkStatus) -> list[str]:
    serving = "yes" if chunk.serving else "no: behind" if chunk.generation else "no: untrained"
    age = _age(time.time() - chunk.checkpoint_time) if chunk.generation else "none"
    figures = [f"{chunk.events_learnt:,}", f"{chunk.lag:,}", f"{chunk.accuracy:.0%}"]
    return [str(chunk.chunk), *figures, age, serving, chunk.worker or "none"]


def _age(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit} ago"
    return f"{max(seconds, 0):.0f} s ago"


def get_product(id: str, store: StorePath = DEFAULT_STORE) -> None:
    """Print one product as JSON.

    Example: solar-stream get-product 04433
    """
    with Store(store) as opened:
        product = opened.get_product(id)
    if product is None:
        raise InputError(f"there is no product {shown(id)}.")
    output.say_json(product.to_record())


def rejected(as_json: AsJson = False, store: StorePath = DEFAULT_STORE) -> None:
    """List the bad records in the log that were passed over, and why.

    Example: solar-stream rejected --json
    """
    with Store(store) as opened:
        records = opened.rejected()
    if as_json:
        for record in records:
            output.say_json(_as_json(record))
    elif records:
        rows = [
            (r.topic, f"{r.partition}:{r.offset}", r.reason, (_text(r.value) or "")[:80])
            for r in records
        ]
        output.table(["topic", "partition:offset", "reason", "value"], rows)
    else:
        output.note("No record has been rejected.")


def _text(raw: bytes | None) -> str | None:
    return None if raw is None else raw.decode(errors="backslashreplace")


def _as_json(record: RejectedRecord) -> dict[str, object]:
    exact = None if record.value is None else base64.b64encode(record.value).decode()
    readable = {"key": _text(record.key), "value": _text(record.value), "value_base64": exact}
    return asdict(record) | readable


def verify(store: StorePath = DEFAULT_STORE) -> None:
    """Check the index and the checkpoints against each other and the log.

    Example: solar-stream verify
    """
    with Store(store) as opened, output.progress_bars() as progress:
        problems = opened.verify(progress=progress)
    for problem in problems:
        output.say(problem)
    if problems:
        raise StoreError(f"found {output.count(len(problems), 'problem')}.")
    output.say("The index and the checkpoints agree with the log.")
