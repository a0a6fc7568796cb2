"""Which trainer processes `up` starts, and on which devices."""

import ctypes
import subprocess
import sys


def gpus() -> list[int]:
    """Return the numbers of the GPUs that torch can use. A child process asks, and warns of any
    others, so that the supervisor stays small by never loading torch."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    program = "from solar_stream.training.devices import usable_gpus; print(*usable_gpus())"
    command = [sys.executable, "-P", "-c", program]
    return list(map(int, subprocess.run(command, stdout=subprocess.PIPE).stdout.split()))


def trainers(count: int | None, device: str, gpus: list[int], chunks: int) -> dict[str, list[str]]:
    """Return the name and command-line arguments of each trainer process.

    With the device "auto" they take the GPUs in turn, and by default there is one for each GPU.
    """
    devices = [f"cuda:{index}" for index in gpus] if device == "auto" and gpus else [device]
    count = count or min(len(devices), chunks)
    shares = {f"{part + 1}/{count}": devices[part % len(devices)] for part in range(count)}
    return {
        f"trainer {share}": ["worker", "trainer", "--chunks", share, "--device", on, "--standby"]
        for share, on in shares.items()
    }
