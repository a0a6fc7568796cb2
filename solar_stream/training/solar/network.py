"""One chunk's network (SOLAR, section 3.2): embedding bag, ReLU, linear output, BCE.

The gradients are written out, because autograd would build a row for every feature of every
example, where this touches each distinct row once. A test compares them with autograd's.
"""

from collections.abc import Container, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from solar_stream.checkpoints.blobs import Arrays
from solar_stream.checkpoints.deltas import Rows
from solar_stream.config import ModelSettings, TrainingSettings
from solar_stream.kernels.nets import HIDDEN_FLOOR
from solar_stream.training import devices
from solar_stream.training.layer import Layer, SparseProduct
from solar_stream.training.solar import cpu_step
from solar_stream.training.solar.batch import Batch

# Adagrad's first steps are its largest, and at full size they switch hidden units off for good.
_WARM_UP = 16
# Below this the sigmoid gives subnormal floats, which slow the CPU down many times over.
_LOWEST_LOGIT = -25.0
_FIRST_BIAS = -5.0  # Nearly every bucket is wrong for a query, so each starts out unlikely.


class Gradient(NamedTuple):
    """The gradient of some rows of a layer."""

    rows: Tensor
    values: Tensor | SparseProduct


class Network:
    """One chunk's trainable network, with float weights on a torch device."""

    def __init__(
        self, model: ModelSettings, training: TrainingSettings, seed: int, device: torch.device
    ) -> None:
        self._device = device
        self.is_sparse = device.type == "cpu"
        """Whether a step samples its errors. A GPU is quicker with dense matrices."""
        self.precision = torch.bfloat16 if devices.has_bfloat16(device) else torch.float32
        """The type used in the large matrix products. The weights and the optimiser are
        always float32."""
        hidden, rate = model.hidden, training.output_rate
        # The output's random start breaks the symmetry, so the embedding can start at zero, and
        # pages of it that are never trained take no memory. Wider layers sum more terms, so they
        # start smaller and step less.
        narrowing = min(1.0, (128 / hidden) ** 0.5)
        output = np.random.default_rng(seed).standard_normal((model.buckets, hidden), np.float32)
        embedding = np.zeros((model.inputs, hidden), np.float32)
        start = {
            "embedding": (embedding, training.embedding_rate * narrowing),
            "hidden_bias": (np.zeros((hidden, 1), np.float32), rate * narrowing),
            "output": (output * np.float32(0.1 * narrowing), rate * narrowing),
            "output_bias": (np.full((model.buckets, 1), _FIRST_BIAS, np.float32), 2 * rate),
        }
        self.layers = {name: Layer(*layer, device) for name, layer in start.items()}
        self._units = torch.arange(hidden, device=device)
        self._steps = 0

    def step(self, batch: Batch) -> None:
        self._steps += 1
        pace = min(1.0, self._steps / _WARM_UP)
        if self.is_sparse:
            self._step_on_cpu(batch, pace)
        else:
            for name, gradient in self.gradients(batch).items():
                self.layers[name].update(*gradient, pace)

    def _step_on_cpu(self, batch: Batch, pace: float) -> None:
        embedding, bias, output, _ = layers = tuple(e.on_cpu(pace) for e in self.layers.values())
        hidden = cpu_step.forward(batch, embedding[0], bias[0])
        rows, examples = map(torch.from_numpy, (output[0].take(batch.buckets, 0), hidden))
        logits = (rows.to(self.precision) @ examples.to(self.precision).T).float().numpy()
        cpu_step.backward(batch, hidden, logits, layers, self._steps)

    def gradients(self, batch: Batch) -> dict[str, Gradient]:
        """Return each layer's gradient of the binary cross-entropy, summed over the batch's
        examples and chosen buckets."""
        on = {name: self._sent(array) for name, array in batch._asdict().items()}
        weights = {name: layer.weights for name, layer in self.layers.items()}
        buckets = on["buckets"]

        hidden = self._hidden(on["places"], on["example_starts"], on["values"])
        active = hidden.sub(HIDDEN_FLOOR).sign_()
        hidden = hidden.to(self.precision)
        output = weights["output"].index_select(0, buckets).to(self.precision)
        logits = (hidden @ output.T).float().add_(weights["output_bias"].index_select(0, buckets).T)

        error = logits.clamp_(min=_LOWEST_LOGIT).sigmoid_()
        error.view(-1).index_add_(0, on["positives"], on["targets"], alpha=-1)
        by_bucket = error.sum(0).unsqueeze_(1)
        error = error.to(self.precision)
        back = (error @ output).float().mul_(active)
        by_row = SparseProduct(on["examples"], on["row_starts"], on["row_values"], back)
        return {
            "embedding": Gradient(on["rows"], by_row),
            "hidden_bias": Gradient(self._units, back.sum(0).unsqueeze_(1)),
            "output": Gradient(buckets, (error.T @ hidden).float()),
            "output_bias": Gradient(buckets, by_bucket),
        }

    def best_buckets(self, batch: Batch, count: int) -> list[int]:
        """Return the likeliest bucket for each of the batch's first `count` examples."""
        weights = {name: layer.weights for name, layer in self.layers.items()}
        end = batch.example_starts[count] if count < len(batch.example_starts) else None
        places, values = self._sent(batch.places[:end]), self._sent(batch.values[:end])
        starts = self._sent(batch.example_starts[:count])
        hidden = self._hidden(places, starts, values)
        return torch.addmm(weights["output_bias"].T, hidden, weights["output"].T).argmax(1).tolist()

    def _hidden(self, places: Tensor, starts: Tensor, values: Tensor) -> Tensor:
        sums = SparseProduct(places, starts, values, self.layers["embedding"].weights).computed()
        return sums.add_(self.layers["hidden_bias"].weights.T).clamp_(min=HIDDEN_FLOOR)

    def _sent(self, array: NDArray[Any]) -> Tensor:
        """Copy an array to the device. From pinned memory the copy is only queued, like the step
        itself, so the CPU goes on to prepare the next batches while a GPU works."""
        tensor = torch.from_numpy(array)
        if self._device.type == "cuda":
            tensor = tensor.pin_memory()
        return tensor.to(self._device, non_blocking=True)

    def to_arrays(self, embedding_rows: int) -> dict[str, NDArray[Any]]:
        """Return the weights and the optimiser's state, with only the embedding rows in use."""
        arrays = {"steps": np.array([self._steps])}
        for name, layer in self.layers.items():
            used = embedding_rows if name == "embedding" else None
            arrays[name] = layer.weights[:used].cpu().numpy()
            arrays[f"{name}_squares"] = layer.squares[:used].cpu().numpy()
        return arrays

    def rows_to_arrays(
        self, places: Rows, buckets: Rows, without: Container[str] = ()
    ) -> dict[str, NDArray[Any]]:
        """Like `to_arrays`, for some of the rows, and `without` the weights of some layers."""
        arrays = {"steps": np.array([self._steps])}
        for name, layer, rows in self._rows_of(places, buckets):
            if name not in without:
                arrays[name] = layer.weights.index_select(0, rows).cpu().numpy()
            arrays[f"{name}_squares"] = layer.squares.index_select(0, rows).cpu().numpy()
        return arrays

    def patch(self, places: Rows, buckets: Rows, arrays: Arrays) -> None:
        """Apply what `rows_to_arrays` returned."""
        self._steps, on_device = int(arrays["steps"][0]), partial(torch.tensor, device=self._device)
        for name, layer, rows in self._rows_of(places, buckets):
            layer.weights[rows] = on_device(arrays[name])
            layer.squares[rows] = on_device(arrays[f"{name}_squares"])

    def _rows_of(self, places: Rows, buckets: Rows) -> Iterator[tuple[str, Layer, Tensor]]:
        inputs, outputs = (torch.tensor(each, device=self._device) for each in (places, buckets))
        rows = {"embedding": inputs, "hidden_bias": self._units}
        return ((name, layer, rows.get(name, outputs)) for name, layer in self.layers.items())

    def restore(self, arrays: Arrays) -> None:
        self._steps = int(arrays["steps"][0])
        for name, layer in self.layers.items():
            used = len(arrays[name])
            layer.weights[:used] = torch.tensor(arrays[name])
            layer.squares[:used] = torch.tensor(arrays[f"{name}_squares"])
