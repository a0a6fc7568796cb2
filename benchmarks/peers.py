"""Runs one peer on one data set, and prints its top ten for each query as JSON.

libpecos needs an old numpy, so this runs in an environment of its own and imports nothing of ours.
It reads a job from standard input: {"peer", "variant", "products", "train", "queries"}.
"""

import json
import os
import re
import sys
import tempfile
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer, strip_accents_unicode
from sklearn.preprocessing import normalize

Job = dict[str, Any]
K = 10


def bm25(job: Job) -> list[list[int]]:
    import bm25s
    import Stemmer

    stemmer = Stemmer.Stemmer("english")

    def words(text: str) -> list[str]:
        return re.findall(r"\w+", strip_accents_unicode(text.lower()).replace("'", ""))

    def grams(text: str) -> list[str]:
        padded = f" {' '.join(words(text))} "
        return [padded[i : i + n] for n in (3, 4) for i in range(len(padded) - n + 1)]

    def text(product: dict[str, Any]) -> str:
        values = [value for name, value in product.items() if name != "id"]
        return " ".join(" ".join(map(str, v)) if isinstance(v, list) else str(v) for v in values)

    indexes = {
        "n-grams": (grams, lambda product: product.get("title", "")),
        "fields": (lambda text: stemmer.stemWords(words(text)), text),
    }
    engines = []
    for name, (analyse, source) in indexes.items():
        if name in job["variant"]:
            engines.append((bm25s.BM25(), analyse))
            corpus = [analyse(source(product)) or ["#"] for product in job["products"]]
            engines[-1][0].index(corpus, show_progress=False)
    found = []
    for query in job["queries"]:  # Two indexes are joined as shares of their best scores.
        scores = [engine.get_scores(analyse(query) or ["##"]) for engine, analyse in engines]
        total = sum(each / max(each.max(), 1e-9) for each in scores)
        best = np.argpartition(-total, K)[:K]
        found.append(best[np.argsort(-total[best])].tolist())
    return found


def matrices(job: Job) -> tuple[Any, Any, Any]:
    """Training features, their labels, and the queries' features."""
    numbers = {product["id"]: number for number, product in enumerate(job["products"])}
    train = [(e["query"], [numbers[id_] for id_ in e["products"]]) for e in job["train"]]
    if "titles" in job["variant"]:
        train += [(p["title"], [numbers[p["id"]]]) for p in job["products"] if p.get("title")]
    queries = [query for query, _ in train] + job["queries"]
    if isinstance(queries[0], str):
        words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", strip_accents="unicode")
        grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), strip_accents="unicode")
        features = sp.hstack(
            [v.fit(queries[: len(train)]).transform(queries) for v in (words, grams)]
        )
    else:
        features = rows([q["indices"] for q in queries], [q["values"] for q in queries])
        if "idf" in job["variant"]:
            features = TfidfTransformer().fit(features[: len(train)]).transform(features)
    features = normalize(features.tocsr()).astype(np.float32)
    features.sort_indices()
    labels = rows([each for _, each in train], [[1] * len(each) for _, each in train], len(numbers))
    return features[: len(train)], labels, features[len(train) :]


def rows(indices: list[list[int]], values: list[list[float]], width: int | None = None) -> Any:
    starts = np.cumsum([0, *map(len, indices)])
    flat = np.concatenate(values).astype(np.float32), np.concatenate(indices), starts
    matrix = sp.csr_matrix(flat, shape=(len(indices), width) if width else None)
    matrix.sort_indices()
    return matrix


def xr_linear(job: Job) -> list[list[int]]:
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    features, labels, queries = matrices(job)
    tree = Indexer.gen(LabelEmbeddingFactory.create(labels, features, method="pifa"))
    found = XLinearModel.train(features, labels, C=tree).predict(queries, beam_size=10, only_topk=K)
    return [row.indices[np.argsort(-row.data)].tolist() for row in found]


def parabel(job: Job) -> list[list[int]]:
    import omikuji

    def pairs(row: Any) -> list[tuple[int, float]]:
        return list(zip(row.indices.tolist(), row.data.tolist(), strict=True))

    features, labels, queries = matrices(job)
    with tempfile.NamedTemporaryFile("w") as file:
        print(*features.shape, labels.shape[1], file=file)
        for row, answers in zip(features, labels, strict=True):
            print(
                ",".join(map(str, answers.indices)),
                *(f"{i}:{v:.6f}" for i, v in pairs(row)),
                file=file,
            )
        file.flush()
        model = omikuji.Model.train_on_data(file.name, omikuji.Model.default_hyper_param())
    return [[label for label, _ in model.predict(pairs(row), top_k=K)] for row in queries]


def main() -> None:
    job = json.load(sys.stdin)
    with os.fdopen(os.dup(1), "w") as results:
        os.dup2(2, 1)  # The peers' native code writes its progress to standard output.
        found = {"bm25s": bm25, "XR-Linear": xr_linear, "Parabel": parabel}[job["peer"]](job)
        json.dump([[job["products"][number]["id"] for number in each] for each in found], results)


if __name__ == "__main__":
    main()
