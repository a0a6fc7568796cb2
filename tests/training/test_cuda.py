import numpy as np
import psutil
import pytest
import torch

from solar_stream import Event
from solar_stream_cli.gpu import check_gpu
from tests.support import shop
from tests.support.processes import wait_for
from tests.training.elias.test_elias import gradients, random_step
from tests.training.solar.test_network import stepped

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


def test_a_gpus_steps_agree_with_the_cpus():
    (cpu, rows, _), (gpu, _, _) = stepped("cpu"), stepped("cuda")
    for name, array in cpu.to_arrays(rows.used).items():
        np.testing.assert_allclose(gpu.to_arrays(rows.used)[name], array, rtol=0.05, atol=0.02)


def test_a_step_never_waits_for_the_gpu():
    network, rows, batch = stepped("cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        network.step(batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert network.to_arrays(rows.used)["steps"] == 6


def test_a_cpu_resumes_a_gpus_checkpoint(store):
    store.add_products(shop.PRODUCTS)
    store.add_events(shop.EVENTS)
    store.train(device="cuda")
    store.add_events([Event("purple umbrella", ["la0"])] * 3)
    store.train(device="cpu")
    assert {chunk.events_learnt for chunk in store.status().chunks} == {len(shop.EVENTS) + 3}
    results = store.search_batch(["red shoes", "purple umbrella"], 1, matchers=["solar"])
    assert [shop.top(result) for result in results] == [["sh0"], ["la0"]]


def test_eliass_gradients_on_a_gpu_agree_with_the_cpus():
    cpu, gpu = (gradients(*random_step(torch.device(name))) for name in ("cpu", "cuda"))
    for expected, found in zip(cpu, gpu, strict=True):
        np.testing.assert_allclose(found, expected, atol=5e-3)


def test_elias_is_built_on_a_gpu(trained):
    trained.enable(["elias"])
    trained.train(device="cuda")
    assert shop.best(trained, "red shoes", "elias") == ["sh0"]


def test_check_gpu_passes(capsys):
    check_gpu(seconds=0.1)
    assert torch.cuda.get_device_name() in capsys.readouterr().out


def test_up_trains_on_the_gpu(trained, cli):
    cli.serve("up")
    trained.add_events([Event("purple umbrella", ["la0"])] * 3)
    wait_for(lambda: shop.best(trained, "purple umbrella", "solar") == ["la0"], "learning")
    commands = [" ".join(each.cmdline()) for each in psutil.Process().children(recursive=True)]
    assert any("trainer" in each and "cuda:0" in each for each in commands)
