"""Checks training on a GPU against the CPU, and times it, on made-up examples."""

import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array, random_array
from torch import Tensor

from solar_stream.analysis.vectors import vectorise
from solar_stream.config import Config, ModelSettings, TrainingSettings
from solar_stream.errors import UnavailableError
from solar_stream.log.cursor import Cursor
from solar_stream.node import Node, creation
from solar_stream.training.elias.graph import Graph
from solar_stream.training.elias.network import EliasNetwork
from solar_stream.training.layer import Layer
from solar_stream.training.solar.batch import Rows
from solar_stream.training.solar.examples import Answers, pack_query
from solar_stream.training.solar.learner import Learner
from solar_stream.training.solar.network import Network

PAPER = ModelSettings(inputs=100_000, hidden=4_096, buckets=30_000)
"""The size of one chunk in the SOLAR paper."""
PAPER_RATE = 3_400
"""The examples a second that the paper's run works out to, on a V100."""
TOLERANCE = 0.02
"""bfloat16 keeps 8 bits of a number, so a correct step differs by well under this share."""

_CPU = torch.device("cpu")
_WORDS, _WORDS_A_QUERY, _PRODUCTS_A_QUERY = 50_000, 3, 10
_ROUND = 4_096  # New events at a time, as a trainer reads them.
# The compared step starts from trained weights. After many steps on one batch, its gradient is a
# small difference of large numbers, and rounding would look like a fault.
_STEPS_BEFORE = 3


def name_of(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


def differences(device: torch.device) -> dict[str, float]:
    """Take the same training step on the CPU and on the device, with each kind of network. Return
    how far the two steps differ, as a share of the CPU's, in the layer where that is largest."""
    found = {}
    for name, step in (("SOLAR", _solar_step), ("ELIAS", _elias_step)):
        pairs = zip(step(_CPU), step(device), strict=True)
        shares = [(other - exact).norm() / exact.norm() for exact, other in pairs]
        found[name] = float(torch.stack(shares).max())  # Unlike Python's, it passes a NaN on.
    return found


def examples_a_second(
    device: torch.device, model: ModelSettings, negatives: int, seconds: float
) -> float:
    """Train one chunk for about that long, as a trainer does, and count new and replayed examples.
    Each step computes its own buckets and `negatives` others."""
    shape = {f"model.{name}": getattr(model, name) for name in ("inputs", "hidden", "buckets")}
    config = Config.sized_for(1, shape | {"training.negatives": negatives})
    with tempfile.TemporaryDirectory() as folder:
        creation.create(Path(folder), config)
        with Node(Path(folder)) as node:
            try:
                return _timed(Learner(config, 0, node.model.chunks[0], device), device, seconds)
            except torch.OutOfMemoryError:
                raise UnavailableError(
                    f"{device} has too little free memory for a chunk of the paper's size."
                ) from None


def _timed(learner: Learner, device: torch.device, seconds: float) -> float:
    rng, examples, spent = np.random.default_rng(0), 0, 0.0

    def learn(answers: Answers) -> tuple[int, float]:
        started = time.perf_counter()
        learner.learn(answers, Cursor())
        learner.replay(replays := learner.replays_pending)
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return len(answers.queries) + replays, time.perf_counter() - started

    learn(_made_up(rng, TrainingSettings().batch))  # The first steps compile and load kernels.
    while spent < seconds:
        count, taken = learn(_made_up(rng, _ROUND))
        examples, spent = examples + count, spent + taken
    return examples / spent


def _made_up(rng: np.random.Generator, count: int) -> Answers:
    """Return queries of a few random words, each with its own random products."""
    letters = np.random.default_rng(0).integers(ord("a"), ord("z"), (_WORDS, 7), np.uint8)
    letters[:, -1] = ord(" ")
    queries = letters[rng.integers(_WORDS, size=(count, _WORDS_A_QUERY))]
    products = rng.integers(10**6, size=(count, _PRODUCTS_A_QUERY)).astype(str).tolist()
    packed = [pack_query(vectorise(query.tobytes().decode().strip())) for query in queries]
    return Answers(packed, [dict.fromkeys(ids, 1.0) for ids in products])


def _solar_step(device: torch.device) -> Iterator[Tensor]:
    model, training, rng = ModelSettings(), TrainingSettings(), np.random.default_rng(0)
    examples = _made_up(rng, training.batch).examples(1, model.buckets)
    rows, trained = Rows(model.inputs, seed=1), Network(model, training, 1, _CPU)
    batch = rows.assemble(examples, model.buckets, training.negatives, rng)
    for _ in range(_STEPS_BEFORE):
        trained.step(batch)
    network = Network(model, training, 1, device)
    network.is_sparse = False  # Sampling would add noise to the comparison.
    network.precision = torch.float32 if device == _CPU else network.precision
    network.restore(trained.to_arrays(rows.used))
    before = _weights(network.layers)
    network.step(batch)
    return map(torch.sub, _weights(network.layers), before)


def _elias_step(device: torch.device) -> Iterator[Tensor]:
    inputs, hidden, clusters, products, edges, queries = 500, 32, 64, 640, 40, 100
    rng = np.random.default_rng(0)
    network = EliasNetwork(inputs, hidden, clusters, products, device)
    for layer in network.layers.values():
        layer.weights[:] = torch.from_numpy(rng.normal(0, 0.3, layer.weights.shape))
        layer.squares[:] = 1  # A first step would have the same length for any gradient.
    firsts = np.arange(0, products, products // clusters)
    ends = (firsts[:, None] + np.arange(edges)) % products
    graph = Graph(ends, rng.standard_normal((clusters, edges), np.float32), edges / 2, device)
    texts = random_array((queries, inputs), density=0.02, dtype=np.float32, random_state=rng)
    answers = csr_array((rng.random((queries, products)) < 0.01).astype(np.float32))
    before = _weights(network.layers)
    network.step(graph, texts.tocsr(), answers, beam=clusters, pace=1.0)
    return map(torch.sub, _weights(network.layers), before)


def _weights(layers: Mapping[str, Layer]) -> list[Tensor]:
    return [layer.weights.to(_CPU, copy=True) for layer in layers.values()]
