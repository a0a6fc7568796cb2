import copy

import numpy as np
import pytest
import torch

from solar_stream import InputError, SparseVector
from solar_stream.analysis.vectors import vectorise
from solar_stream.config import ModelSettings, TrainingSettings
from solar_stream.training import devices, sums
from solar_stream.training.layer import Layer, SparseProduct
from solar_stream.training.solar import cpu_step
from solar_stream.training.solar.batch import Rows
from solar_stream.training.solar.network import Network
from solar_stream.util import hashing
from tests.support.examples import example_of

MODEL = ModelSettings(chunks=1, buckets=40, inputs=32, hidden=8)  # Few inputs, so some collide.
QUERIES = ["red shoes", "blue shoes", SparseVector([1, 5], [2, -1])]
LABELS = [[3], [3, 17], [39]]


def stepped(device, negatives=40):
    examples = [
        example_of(query, dict.fromkeys(label, 1))
        for query, label in zip(QUERIES, LABELS, strict=True)
    ]
    rows, network = Rows(32, seed=1), Network(MODEL, TrainingSettings(), 1, torch.device(device))
    network.precision = torch.float32  # Whichever this machine has.
    batch = rows.assemble(examples, 40, negatives, np.random.default_rng(0))
    for _ in range(5):
        network.step(batch)
    return network, rows, batch


def gradients(network, batch):
    return {
        name: (rows, values.computed() if isinstance(values, SparseProduct) else values)
        for name, (rows, values) in network.gradients(batch).items()
    }


def test_the_cpus_fused_update_equals_the_one_in_torch():
    network, _, batch = stepped("cpu")
    rows, product = network.gradients(batch)["embedding"]
    fused, plain = (Layer(np.zeros((32, 8), np.float32), 0.3, torch.device("cpu")) for _ in "ab")
    for _ in range(3):
        fused.update(rows, product, 0.5)
        plain.update(rows, product.computed(), 0.5)
    assert fused.weights.abs().max() > 0.1
    torch.testing.assert_close((fused.weights, fused.squares), (plain.weights, plain.squares))


def test_mixed_precision_gives_nearly_the_same_gradients_in_float32():
    network, _, batch = stepped("cpu")
    exact = gradients(network, batch)
    network.precision = torch.bfloat16
    rough = gradients(network, batch)
    torch.testing.assert_close(rough, exact, rtol=0.03, atol=0.02)
    assert not torch.equal(rough["output"][1], exact["output"][1])


@pytest.mark.parametrize("negatives", [40, 5])
def test_gradients_equal_autograds_on_the_dense_network(negatives):
    network, rows, batch = stepped("cpu", negatives)
    inputs, targets = torch.zeros(3, 32), torch.zeros(3, 40)
    place = {row: place for place, row in enumerate(rows.to_arrays()["rows"].tolist())}
    for i, vector in enumerate(map(vectorise, QUERIES)):
        mixed = hashing.mix(np.frombuffer(vector.features, "<u4").astype(np.uint64), np.uint64(1))
        values = np.frombuffer(vector.values, "<f4").tolist() or [len(mixed) ** -0.5] * len(mixed)
        for row, value in zip(hashing.row(mixed, np.uint64(32)).tolist(), values, strict=True):
            inputs[i, place[row]] += value
        targets[i, LABELS[i]] = 1
    w = {name: layer.weights.clone().requires_grad_() for name, layer in network.layers.items()}
    hidden = (inputs @ w["embedding"] + w["hidden_bias"].T + 1).relu() - 1
    logits = hidden @ w["output"].T + w["output_bias"].T
    chosen = torch.from_numpy(batch.buckets)
    assert {3, 17, 39} <= set(batch.buckets) and len(chosen) <= 3 + negatives  # noqa: PT018
    loss = torch.nn.BCEWithLogitsLoss(reduction="sum")
    loss(logits[:, chosen], targets[:, chosen]).backward()
    for name, gradient in gradients(network, batch).items():
        dense = torch.zeros_like(w[name]).index_copy_(0, *gradient)
        assert dense.abs().max() > 0
        torch.testing.assert_close(dense, w[name].grad)


@pytest.mark.parametrize(("precision", "close"), [(torch.float32, 0.005), (torch.bfloat16, 0.02)])
def test_a_sampled_step_nearly_equals_the_dense_one(precision, close):
    sampled, _, batch = stepped("cpu")
    dense = copy.deepcopy(sampled)
    dense.is_sparse, sampled.precision = False, precision
    before = dense.layers["embedding"].weights.clone()
    dense.step(batch), sampled.step(batch)
    assert (dense.layers["embedding"].weights - before).abs().max() > 2 * close
    for name, rows in (("embedding", ...), ("output", [3, 17, 39]), ("output_bias", ...)):
        mine, exact = (each.layers[name].weights[rows] for each in (sampled, dense))
        torch.testing.assert_close(mine, exact, atol=close, rtol=0)


def test_sampling_tiny_errors_keeps_their_mean():
    error = np.random.default_rng(0).uniform(-1, 1.5, (30, 70)) * cpu_step.THRESHOLD
    total, kept = np.zeros(error.shape), 0
    for step in range(1_000):
        examples, starts, values = cpu_step.sampled(error.astype(np.float32), step)
        total[np.repeat(range(30), np.diff([*starts, len(values)])), examples] += values
        kept += len(values)
    assert 0.5 < kept / 1_000 / error.size < 0.7
    np.testing.assert_allclose(total / 1_000, error, atol=0.08 * cpu_step.THRESHOLD)


@pytest.mark.parametrize("width", [8, 64, 200])
def test_a_weighted_sum_of_rows_equals_numpys(width):
    rng, rows = np.random.default_rng(0), np.array([7, 0, 4, 4, 9])
    matrix, factors = (rng.standard_normal(shape, np.float32) for shape in ((10, width), 5))
    sums.weighted_sum(found := np.ones(width, np.float32), matrix, rows, factors, 1, 4)
    np.testing.assert_allclose(found, factors[1:4] @ matrix[rows[1:4]], atol=1e-5)


def test_a_step_keeps_every_tensor_on_the_device():
    """torch's meta device has no data, but refuses tensors left on the CPU just as a GPU does."""
    network, _, batch = stepped("meta")
    tensors = [tensor for gradient in gradients(network, batch).values() for tensor in gradient]
    assert {tensor.device.type for tensor in tensors} == {"meta"}


@pytest.mark.parametrize("name", ["gpu", "cuda:x", "cuda:99"])
def test_bad_devices(name):
    with pytest.raises(InputError, match=name):
        devices.choose(name)


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a GPU that does not work")
def test_a_gpu_that_torch_lists_but_cannot_use_is_passed_over(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert devices.choose("auto") == torch.device("cpu")
    assert "Not training on cuda:0" in caplog.text
    with pytest.raises(InputError, match="this torch cannot use cuda:0"):
        devices.choose("cuda:0")
