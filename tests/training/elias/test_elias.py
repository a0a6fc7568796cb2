import math

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array, random_array

from solar_stream import DenseVector, Event, Product, Store
from solar_stream.checkpoints.blobs import frozen
from solar_stream.config import Config
from solar_stream.models.elias import EliasIndex
from solar_stream.training.elias import build as elias
from solar_stream.training.elias import graph as graphs
from solar_stream.training.elias import network as networks
from solar_stream.training.layer import SparseProduct
from solar_stream.util import hashing
from tests.support import shop
from tests.support.corpora import POOL, corpus_of, topical
from tests.support.shop import best

CPU = torch.device("cpu")
SETTINGS = {"model.hidden": 32, "elias.cluster": 4, "elias.beam": 2}
CONFIG = Config.sized_for(200, SETTINGS)


def random_step(device):
    """A network of 30 products in 16 clusters, a graph with 6 edges each, and a batch."""
    rng = np.random.default_rng(0)
    network = networks.EliasNetwork(50, 8, 16, 30, device)
    for layer in network.layers.values():
        layer.weights[:] = torch.from_numpy(rng.normal(0, 0.5, layer.weights.shape))
    ends = np.array([(2 * c + rng.permutation(6)) % 30 for c in range(16)])
    graph = graphs.Graph(ends, rng.normal(size=(16, 6)).astype(np.float32), 3, device)
    queries = random_array((9, 50), density=0.2, rng=rng, dtype=np.float32).tocsr()
    answers = csr_array((rng.random((9, 30)) < 0.1).astype(np.float32))
    return network, graph, queries, answers


def gradients(network, graph, queries, answers):
    found = {}
    for layer, rows, values in network.gradients(graph, queries, answers, beam=16):
        values = values.computed() if isinstance(values, SparseProduct) else values
        found[layer] = torch.zeros_like(layer.weights).index_add(0, rows, values).cpu()
    return [found[layer] for layer in (*network.layers.values(), graph.values)]


def test_the_gradients_are_those_of_the_papers_loss(monkeypatch):
    monkeypatch.setattr(networks, "_NEGLIGIBLE", 0)
    monkeypatch.setattr(graphs, "_WEAKEST", -math.inf)
    network, graph, queries, answers = step = random_step(CPU)
    leaves = [
        each.weights.clone().requires_grad_() for each in (*network.layers.values(), graph.values)
    ]
    embedding, hidden_bias, clusters, cluster_bias, products, product_bias, values = leaves
    hidden = (torch.from_numpy(queries.toarray()) @ embedding + hidden_bias.T).clamp(min=-1)
    scores = (10 * (hidden @ clusters.T + cluster_bias.T).softmax(1)).clamp(max=1)
    weights = (3 * values.view(16, 6).softmax(1)).clamp(max=1)
    path = (scores[:, :, None] * torch.zeros(16, 30).scatter(1, graph.ends, weights)).amax(1)
    p, right = path * (hidden @ products.T + product_bias.T).sigmoid(), answers.toarray() > 0
    loss = -p[right].log().sum() - (1 - 0.999 * p[~right]).log().sum()
    (loss - 0.05 * path[right].log().sum()).backward()
    for found, leaf in zip(gradients(*step), leaves, strict=True):
        assert leaf.grad.abs().max() > 0.01
        np.testing.assert_allclose(found, leaf.grad, atol=1e-4, rtol=1e-3)


def test_stage_2_adds_edges_where_fixed_clusters_fail_and_pruning_keeps_those():
    """Two queries have answers in far more clusters than can score highly at once."""
    events, config = topical(seed=2), CONFIG.changed({"elias.cluster": 2, "elias.beam": 10})
    gifts = sorted({event.products[0] for event in events})[::2]
    events += [Event(f"gift ideas {n}", gifts) for n in range(2)]
    training = elias.Training(corpus_of(events), config, POOL, CPU)

    def measured(threshold):
        blobs = frozen(training.index(threshold))
        chosen = np.isin(blobs["products"]["keys"], np.array([*map(hashing.key, gifts)], "u8"))
        edges, index = np.diff(blobs["up"]["starts"]), EliasIndex(blobs, config)
        found = chosen[index.encode("gift ideas").reach(10)[0]].sum()
        return edges[chosen].mean(), edges[~chosen].mean(), found

    training.train("stage 1", 4)
    first = measured(0)
    training.adapt()
    training.train("stage 2", 6)
    whole, pruned = measured(0), measured(0.25)
    assert first[:2] == (1, 1)
    assert whole[0] > 2 * pruned[0] > 2.2
    assert pruned[1] == 1
    assert pruned[2] > first[2]


def test_the_kernels_follow_the_model():
    blobs, text = frozen(elias.build(corpus_of(topical()), CONFIG, POOL, "cpu")), topical()[5].query
    query = EliasIndex(blobs, CONFIG).encode(text)
    hidden, (encoder, products, down) = (
        query.state[0] * query.state[1],
        map(blobs.get, ("encoder", "products", "down")),
    )
    logits, own = (
        each["output"] @ hidden * each["output_scale"] + each["output_bias"]
        for each in (encoder, products)
    )
    clusters = np.minimum(1, 10 * np.exp(logits) / np.exp(logits).sum())
    adjacency = csr_array((np.exp(down["weights"]), down["ends"], down["starts"])).toarray()
    log_p = np.log((clusters[:, None] * adjacency).max(0) / (1 + np.exp(-own)))
    labels, scores = query.reach(64)
    assert sorted(labels) == list(range(200))
    np.testing.assert_allclose(scores, log_p[labels], atol=1e-3)
    rows = query.signals(np.arange(200, dtype=np.int32))
    assert (
        rows[:, 0].argmax()
        == rows[:, 2].argmax()
        == products["keys"].tolist().index(hashing.key("0-1"))
    )
    assert (rows[:, 0] < log_p + 1e-3).all()


def test_it_learns_with_a_single_cluster_and_no_reranker():
    events, config = topical(topics=2), CONFIG.changed({"elias.cluster": 50, "elias.reranked": 0})
    blobs = frozen(elias.build(corpus_of(events), config, POOL, "cpu"))
    index, keys = EliasIndex(blobs, config), blobs["products"]["keys"]
    for event in events[::9]:
        labels, scores = index.encode(event.query).reach(1)
        assert keys[labels[scores.argmax()]] == hashing.key(event.products[0])


def test_it_learns_the_shop(built):
    assert {q: best(built, q, "elias")[0] for q in shop.ANSWERS} == shop.ANSWERS


@pytest.mark.parametrize("name", ["tree", "elias"])
def test_dense_queries_as_from_a_transformer(path, name):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(20, 24))

    def events(count):
        noisy = ((n % 20, centres[n % 20] + rng.normal(0, 0.3, 24)) for n in range(count))
        return [Event(DenseVector(vector.tolist()), [str(n)]) for n, vector in noisy]

    settings = shop.BUILT | {"ranker.examples": 0, "training.replays": 0}
    with Store.create(path, settings=settings, enable=[name]) as store:
        store.add_products(Product(str(n)) for n in range(20))
        store.add_events(events(200))
        store.train(device="cpu")
        assert store.evaluate(events(60), at=[1], matchers=[name]).metrics["P@1"] > 0.9
