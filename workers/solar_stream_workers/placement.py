"""Which trainer processes `up` starts, and on which devices."""

import ctypes
import subprocess
import sys


def gpus() -> int:
    """Return how many GPUs torch can use. A child process asks, so that the supervisor stays small
    by never loading torch."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    program = "from torch import cuda; print(cuda.device_count() * cuda.is_available())"
    command = [sys.executable, "-P", "-c", program]
    return int(subprocess.run(command, capture_output=True, text=True).stdout.strip() or 0)


def trainers(count: int | None, device: str, gpus: int, chunks: int) -> dict[str, list[str]]:
    """Return the name and command-line arguments of each trainer process.

    With the device "auto" they take the GPUs in turn, and by default there is one for each GPU.
    """
    devices = [f"cuda:{index}" for index in range(gpus)] if device == "auto" and gpus else [device]
    count = count or min(len(devices), chunks)
    shares = {f"{part + 1}/{count}": devices[part % len(devices)] for part in range(count)}
    return {
        f"trainer {share}": ["worker", "trainer", "--chunks", share, "--device", on, "--standby"]
        for share, on in shares.items()
    }
