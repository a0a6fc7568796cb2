"""The check itself, with the CPU in a GPU's place. `test_cuda.py` runs it on a real one."""

import math

import pytest
import torch

from solar_stream import InputError, SolarStreamError
from solar_stream.config import ModelSettings
from solar_stream.training import device_check, devices
from solar_stream.training.layer import Layer
from solar_stream.training.solar.network import Network
from solar_stream_cli.gpu import check_gpu


@pytest.fixture
def other_device(monkeypatch):
    """The CPU under another name. Returns a function that changes a class's objects on it."""
    other = torch.device("cpu", 0)
    monkeypatch.setattr(devices, "choose", lambda _: other)
    monkeypatch.setattr(device_check, "PAPER", ModelSettings(buckets=64, inputs=256, hidden=8))

    def alter(kind, change):
        start = kind.__init__

        def started(self, *arguments):
            start(self, *arguments)
            if arguments[-1] is other:
                change(self)

        monkeypatch.setattr(kind, "__init__", started)

    return alter


@pytest.mark.slow
def test_bfloat16_passes_and_each_size_is_timed(other_device, capsys):
    other_device(Network, lambda network: setattr(network, "precision", torch.bfloat16))
    check_gpu(seconds=0.01)
    lines = capsys.readouterr().out.splitlines()
    assert 0 < float(lines[1].split()[-1].rstrip("%")) < 1
    assert lines[2] == "A step of ELIAS differs from the CPU's by 0.000%"
    rates = [int(line.split()[-1].replace(",", "")) for line in lines[-4:]]
    assert min(rates) > 0
    assert rates[-1] == 3_400


@pytest.mark.parametrize("factor", [1.05, 0, math.nan])
def test_a_device_that_computes_wrongly_fails(other_device, factor):
    other_device(Layer, lambda layer: setattr(layer, "_rate", layer._rate * factor))
    with pytest.raises(SolarStreamError, match="disagrees with the CPU"):
        check_gpu()


def test_a_missing_gpu_is_named():
    with pytest.raises(InputError, match="there is no device cuda:99"):
        check_gpu("cuda:99")
