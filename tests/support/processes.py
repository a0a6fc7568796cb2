"""Running the real command, and waiting on conditions."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from solar_stream.util import files

ROOT = Path(__file__).parents[2]
COMMAND = str(Path(sys.executable).with_name("solar-stream"))


def unavailable(reason):
    """Skip a test that lacks a tool, unless this is CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def wait_for(condition, what, timeout=90):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def waiting_for_lock(server):
    opened = psutil.Process(server.pid).open_files()
    return sum(file.path.endswith("locks/catalog") for file in opened)


def from_conda_forge(package, program):
    """From the path, or else installed with micromamba."""
    installed = ROOT / ".cache" / package / "bin" / program
    if found := shutil.which(program):
        return found
    with files.lock(ROOT / ".cache/fetching"):  # Tests run in several processes.
        if not installed.exists() and shutil.which("micromamba"):
            command = ["micromamba", "create", "-qy", "-p", installed.parents[1]]
            subprocess.run([*command, "-c", "conda-forge", package], check=True)
    return installed if installed.exists() else unavailable(f"needs {program}, or micromamba")


def from_npm(folder):
    """Install what a folder's package.json lists, and return where it went."""
    if not shutil.which("npm"):
        unavailable("npm is not installed")
    with files.lock(ROOT / ".cache/fetching"):
        subprocess.run(["make", "-s", f"{folder}/node_modules"], cwd=ROOT, check=True)
    return ROOT / folder / "node_modules"


class Cli:
    """Runs `solar-stream` on one store, and ends whatever it started."""

    program = (COMMAND,)

    def __init__(self, store, logs, program=program):
        self.store, self.program = store, program
        self._logs = logs
        self._started = []

    def _command(self, arguments):
        return [*self.program, *map(str, arguments), f"--store={self.store}"]

    def run(self, *arguments, code=0, input=None):
        done = subprocess.run(self._command(arguments), capture_output=True, input=input)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def start(self, *arguments):
        """Returns once the process has said that it is ready."""
        log = self._logs / f"process-{len(self._started)}.log"
        with log.open("w") as stderr:
            process = subprocess.Popen(
                self._command(arguments), stdout=subprocess.PIPE, stderr=stderr, text=True
            )
        self._started.append(process)
        process.log = log
        process.announced = process.stdout.readline().strip()
        assert process.announced, log.read_text()
        return process

    def serve(self, command="serve", *arguments, listen="127.0.0.1:0"):
        process = self.start(command, *arguments, "--listen", listen)
        while not process.announced.startswith("Listening"):
            process.announced = process.stdout.readline().strip()
            assert process.announced, process.log.read_text()
        process.address = process.announced.split()[-1]
        return process

    def close(self):
        for process in self._started:
            with process:
                process.kill()
        for process in self._started:
            assert "Traceback" not in process.log.read_text(), process.log.read_text()


@contextmanager
def meanwhile(work):
    """Call `work(count)` over and over in a thread during the block, and raise what it raised."""
    done, results = threading.Event(), []

    def repeat():
        while not (results and done.wait(0.005)):
            results.append(work(len(results)))

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield results
        finally:
            done.set()
        running.result()
