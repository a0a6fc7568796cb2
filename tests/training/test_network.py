import numpy as np
import pytest
import torch

from solar_stream import InputError, SparseVector, hashing
from solar_stream.config import ModelSettings, TrainingSettings
from solar_stream.training import devices
from solar_stream.training.batch import Rows, assemble
from solar_stream.training.network import Network
from solar_stream.training.replay import Example
from solar_stream.vectors import vectorise

MODEL = ModelSettings(chunks=1, buckets=40, inputs=32, hidden=8)  # Few inputs, so some collide.
QUERIES = ["red shoes", "blue shoes", SparseVector([1, 5], [2, -1])]
LABELS = [[3], [3, 17], [39]]


def stepped(device, negatives=40):
    examples = [
        Example(vectorise(query), np.int32(label).tobytes(), np.ones(len(label), "<f4").tobytes())
        for query, label in zip(QUERIES, LABELS, strict=True)
    ]
    rows, network = Rows(32, seed=1), Network(MODEL, TrainingSettings(), 1, torch.device(device))
    batch = assemble(examples, rows, 40, negatives, np.random.default_rng(0))
    for _ in range(5):
        network.step(batch)
    return network, rows, batch


@pytest.mark.parametrize("negatives", [40, 5])
def test_gradients_equal_autograds_on_the_dense_network(negatives):
    network, rows, batch = stepped("cpu", negatives)
    inputs, targets = torch.zeros(3, 32), torch.zeros(3, 40)
    place = {row: place for place, row in enumerate(rows.to_arrays()["rows"].tolist())}
    for i, vector in enumerate(map(vectorise, QUERIES)):
        mixed = hashing.mix(np.frombuffer(vector.features, "<u4").astype(np.uint64), np.uint64(1))
        values = np.frombuffer(vector.values, "<f4").tolist()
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
    for name, gradient in network.gradients(batch).items():
        dense = torch.zeros_like(w[name]).index_copy_(0, *gradient)
        assert dense.abs().max() > 0
        torch.testing.assert_close(dense, w[name].grad)


def test_a_step_keeps_every_tensor_on_the_device():
    """torch's meta device has no data, but refuses tensors left on the CPU just as a GPU does."""
    network, _, batch = stepped("meta")
    tensors = [tensor for gradient in network.gradients(batch).values() for tensor in gradient]
    assert {tensor.device.type for tensor in tensors} == {"meta"}


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_agrees_with_the_cpu_which_can_resume_it():
    (cpu, rows, _), (gpu, _, _) = stepped("cpu"), stepped("cuda")
    resumed = Network(MODEL, TrainingSettings(), 1, torch.device("cpu"))
    resumed.restore(gpu.to_arrays(rows.used))
    for name, array in cpu.to_arrays(rows.used).items():
        np.testing.assert_allclose(resumed.to_arrays(rows.used)[name], array, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["gpu", "cuda:x", "cuda:99"])
def test_bad_devices(name):
    with pytest.raises(InputError, match=name):
        devices.choose(name)
