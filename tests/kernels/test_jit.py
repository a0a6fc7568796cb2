"""The cache of compiled kernels never serves code that is out of date."""

import os
import shutil
import subprocess
import sys

from solar_stream.kernels import jit
from tests.support.processes import ROOT

KERNEL = """
from solar_stream.config import DEFAULT_PRODUCTS
from solar_stream.kernels.jit import kernel

@kernel
def constant():
    return DEFAULT_PRODUCTS

print(constant(), sum(constant.stats.cache_hits.values()))
"""


def test_editing_a_constant_in_another_module_compiles_a_kernel_again(tmp_path):
    shutil.copytree(ROOT / "solar_stream", tmp_path / "solar_stream")
    (tmp_path / "program.py").write_text(KERNEL)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def value_and_cache_hits():
        command = [sys.executable, tmp_path / "program.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert value_and_cache_hits() == ["100000", "0"]
    assert value_and_cache_hits() == ["100000", "1"]
    config = tmp_path / "solar_stream/config.py"
    config.write_text(config.read_text().replace("PRODUCTS = 100_000", "PRODUCTS = 7"))
    assert value_and_cache_hits() == ["7", "0"]


def test_moving_a_file_or_checking_bounds_changes_the_stamp(tmp_path, monkeypatch):
    (tmp_path / "a.py").write_text("A = 1")
    stamps = [jit.stamp(tmp_path)]
    (tmp_path / "a.py").rename(tmp_path / "b.py")
    stamps.append(jit.stamp(tmp_path))
    monkeypatch.setattr(jit.numba.config, "BOUNDSCHECK", not jit.numba.config.BOUNDSCHECK)
    assert len({*stamps, jit.stamp(tmp_path)}) == 3
