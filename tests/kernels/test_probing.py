"""The rough logits, beside a numpy twin."""

import os
import subprocess
import sys

import numpy as np
import pytest

from solar_stream.kernels.nets import Nets
from solar_stream.kernels.probing import rough_logits
from solar_stream.models.solar import Snapshot
from tests.support.processes import ROOT


@pytest.mark.parametrize(("buckets", "width"), [(2, 2), (300, 128), (1_001, 77), (8, 512)])
def test_they_are_the_product_of_the_rounded_values(buckets, width):
    rng = np.random.default_rng(buckets)
    shapes = {"embedding": (1, width), "hidden_bias": width, "output": (buckets, width)}
    weights = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    weights["output_bias"] = rng.standard_normal(buckets, np.float32)
    weights["output"][0] = 1  # With the first query, the largest sum that there can be.
    inputs = {"rows": np.zeros(1, np.int32), "signatures": np.ones(1, np.uint64)}
    nets = Nets([net := Snapshot.of(inputs, weights).to_net(0, 0, 1)])
    hidden = rng.integers(-9_000, 32_767, (3, width), dtype=np.int16)
    hidden[0], scales = 32_767, np.float32([1e-4, 2e-4, 3e-5])
    found = np.empty((3, buckets), np.float32)

    rough_logits(nets.table[0], hidden, scales, np.array([row.ctypes.data for row in found]))

    steps = np.abs(hidden).max(axis=1, keepdims=True) / 127
    rounded = ((net.output.astype(int) + 136) // 17 - 7.5) * 17 * net.output_scale[:, None]
    twin = (np.rint(hidden / steps) * steps * scales[:, None]) @ rounded.T + net.output_bias
    np.testing.assert_allclose(found, twin, rtol=1e-4, atol=1e-3)
    exact = (hidden * scales[:, None]) @ weights["output"].T + net.output_bias
    assert np.std(found - exact) < 0.2 * np.std(exact)


@pytest.mark.slow
def test_so_they_are_without_avx2(tmp_path):
    portable = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not slow", __file__]
    subprocess.run(command, cwd=ROOT, env=os.environ | portable, check=True)
    assert list(tmp_path.rglob("*rough_logits*.nbc"))
