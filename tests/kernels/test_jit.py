"""The cache of compiled kernels never serves code that is out of date."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from solar_stream.kernels import jit, labels
from tests.support.processes import ROOT

KERNEL = """
import os
import sys

from numba.core.caching import IndexDataCacheFile

if "crash" in sys.argv:
    IndexDataCacheFile._save_data = lambda *_: os._exit(0)

from solar_stream.config import DEFAULT_PRODUCTS
from solar_stream.kernels.jit import kernel

@kernel
def constant():
    return DEFAULT_PRODUCTS

print(constant(), sum(constant.stats.cache_hits.values()))
"""


@pytest.mark.slow
def test_editing_a_constant_in_another_module_compiles_a_kernel_again(tmp_path):
    shutil.copytree(ROOT / "solar_stream", tmp_path / "solar_stream")
    (tmp_path / "program.py").write_text(KERNEL)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def value_and_cache_hits(*arguments):
        command = [sys.executable, tmp_path / "program.py", *arguments]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert value_and_cache_hits() == ["100000", "0"]
    assert value_and_cache_hits() == ["100000", "1"]
    config = tmp_path / "solar_stream/config.py"
    config.write_text(config.read_text().replace("PRODUCTS = 100_000", "PRODUCTS = 7"))
    assert value_and_cache_hits("crash") == []  # It dies as it is about to save the new code.
    assert value_and_cache_hits() == ["7", "0"]


def test_moving_a_file_or_checking_bounds_changes_the_stamp(tmp_path, monkeypatch):
    (tmp_path / "a.py").write_text("A = 1")
    stamps = [jit.stamp(tmp_path)]
    (tmp_path / "a.py").rename(tmp_path / "b.py")
    stamps.append(jit.stamp(tmp_path))
    monkeypatch.setattr(jit.numba.config, "BOUNDSCHECK", not jit.numba.config.BOUNDSCHECK)
    assert len({*stamps, jit.stamp(tmp_path)}) == 3


@pytest.mark.skipif(not os.environ.get("NUMBA_BOUNDSCHECK"), reason="runs in `make test-bounds`")
def test_bounds_are_really_checked():
    known, rows = np.zeros((1, labels.KNOWN), np.float32), np.zeros((1, labels.WIDTH), np.float32)
    with pytest.raises(IndexError):
        labels.spread(known, np.array([1], np.uint32), rows)
