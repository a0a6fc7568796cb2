"""Runs tantivy or Meilisearch on one catalog, as `peers` runs the others, and with the same job.

Meilisearch is started on loopback, from the program in the job's "meilisearch".
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

Job = dict[str, Any]
K = 10


def _texts(product: dict[str, Any]) -> dict[str, str]:
    values = {name: value for name, value in product.items() if name != "id"}
    return {n: " ".join(map(str, v)) if isinstance(v, list) else str(v) for n, v in values.items()}


def tantivy_ranks(job: Job) -> list[list[int]]:
    """With English stems. The variant says how many times the title counts, in one field with all
    the text, or as the boost of a field of its own."""
    import tantivy

    kind, times = job["variant"].split(" x")
    builder = tantivy.SchemaBuilder()
    for name in ("title", "text"):
        builder.add_text_field(name, tokenizer_name="en_stem")
    builder.add_integer_field("n", stored=True)
    index = tantivy.Index(builder.build())
    writer = index.writer(num_threads=1)
    for n, product in enumerate(job["products"]):
        texts = _texts(product)
        title = texts.pop("title", "")
        text = " ".join([*[title] * (int(times) if kind == "one field" else 1), *texts.values()])
        writer.add_document(tantivy.Document(n=n, title=title, text=text))
    writer.commit()
    index.reload()
    fields, searcher, found = ["text"] + ["title"] * (kind != "one field"), index.searcher(), []
    for typed in job["queries"]:
        words = " ".join(re.findall(r"[^\W_]+", typed.lower())) or "_"
        query = index.parse_query(words, fields, field_boosts={"title": float(times)})
        found.append([searcher.doc(at)["n"][0] for _, at in searcher.search(query, K).hits])
    return found


@contextmanager
def meilisearch(program: str) -> Iterator[str]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--no-analytics", "--http-addr", address, "--http-payload-size-limit", "1GB"]
        flags += ["--max-indexing-threads", str(os.cpu_count())]  # By default it takes half.
        quiet = subprocess.DEVNULL
        with subprocess.Popen([program, *flags], cwd=folder, stdout=quiet, stderr=quiet) as server:
            try:
                for _ in range(300):
                    with suppress(OSError):
                        call(address, "health")
                        break
                    time.sleep(0.1)
                yield address
            finally:
                server.terminate()


def call(address: str, path: str, body: object = None, method: str | None = None) -> Any:
    """Send a body as JSON or, if it is bytes, as the JSON Lines that they are."""
    content, headers = body, {"Content-Type": "application/x-ndjson"}
    if not isinstance(content, bytes | None):
        content, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://{address}/{path}", content, headers, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return json.load(reply)


def add_documents(address: str, documents: object, key: str) -> None:
    """Give Meilisearch some documents, and wait until it has them."""
    task = call(address, f"indexes/p/documents?primaryKey={key}", documents)["taskUid"]
    while (state := call(address, f"tasks/{task}"))["status"] != "succeeded":
        if state["status"] == "failed":
            raise SystemExit(state["error"])
        time.sleep(0.02)


def meilisearch_ranks(job: Job) -> list[list[int]]:
    """With the title first among the searched attributes. The variant "tuned" also has stop words,
    and ranks by attribute and exactness before proximity."""
    documents = [{**_texts(product), "n": n} for n, product in enumerate(job["products"])]
    names = dict.fromkeys(["title", *(name for each in documents for name in each if name != "n")])
    settings: dict[str, object] = {"searchableAttributes": list(names)}
    if job["variant"] == "tuned":
        settings["stopWords"] = ["a", "an", "and", "for", "in", "of", "on", "the", "to", "with"]
        settings["rankingRules"] = ["words", "typo", "attribute", "exactness", "proximity"]
    with meilisearch(job["meilisearch"]) as address:
        call(address, "indexes/p/settings", settings, "PATCH")
        add_documents(address, documents, "n")
        asked = ({"q": q, "limit": K, "attributesToRetrieve": ["n"]} for q in job["queries"])
        return [[hit["n"] for hit in call(address, "indexes/p/search", a)["hits"]] for a in asked]


if __name__ == "__main__":
    job = json.load(sys.stdin)
    ranks = (tantivy_ranks if job["peer"] == "tantivy" else meilisearch_ranks)(job)
    json.dump([[job["products"][n]["id"] for n in each] for each in ranks], sys.stdout)
