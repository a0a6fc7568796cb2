"""Generates the Python stubs under the given root. A test checks that they are current."""

import subprocess
import sys
from pathlib import Path


def generate(root: Path) -> None:
    source, tools = Path(__file__).parent / "solar_stream/v1", Path(sys.executable).parent
    package = "solar_stream/server/v1"  # The stubs import each other by the path given here.
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{package}={source}"]
    for plugin in ("mypy", "mypy_grpc"):
        command.append(f"--plugin=protoc-gen-{plugin}={tools / f'protoc-gen-{plugin}'}")
        command.append(f"--{plugin}_out=quiet:{root}")
    command += [f"--python_out={root}", f"--grpc_python_out={root}"]
    subprocess.run([*command, f"{package}/solar_stream.proto"], check=True)


if __name__ == "__main__":
    generate(Path(sys.argv[1]))
