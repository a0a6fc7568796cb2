"""Imports point one way, and heavy libraries load only where they are needed."""

import ast
import os
import subprocess
import sys

from tests.support.processes import COMMAND, ROOT

# Highest first. A module may import from its own layer and from those after it.
LAYERS = [
    "solar_stream_cli",
    "solar_stream_workers",
    "solar_stream.client",
    "solar_stream.server",
    "solar_stream.__init__",
    "solar_stream.comparing",
    "solar_stream.store",
    "solar_stream.operations solar_stream.evaluating",
    "solar_stream.imports",
    "solar_stream.verification solar_stream.status solar_stream.catalog_writer",
    "solar_stream.event_writer",
    "solar_stream.creation solar_stream.upkeep",
    "solar_stream.importing",
    "solar_stream.training",
    "solar_stream.building",
    "solar_stream.search",
    "solar_stream.evaluation",
    "solar_stream.formats",
    "solar_stream.builds",
    "solar_stream.home",
    "solar_stream.index",
    "solar_stream.checkpoints",
    "solar_stream.log",
    "solar_stream",
]


def layer(module):
    for depth, names in enumerate(LAYERS):
        if any(f"{module}.".startswith(f"{name}.") for name in names.split()):
            return depth
    return None


def imports():
    for base, pattern in (
        (ROOT, "solar_stream/**/*.py"),
        (ROOT / "cli", "**/*.py"),
        (ROOT / "workers", "**/*.py"),
    ):
        for file in base.glob(pattern):
            module = ".".join(file.relative_to(base).with_suffix("").parts)
            for node in ast.walk(ast.parse(file.read_text())):
                if isinstance(node, ast.Import):
                    yield from ((module, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    for alias in node.names:
                        public = node.module == "solar_stream" and alias.name[0].isupper()
                        yield module, f"{node.module}.{'__init__' if public else alias.name}"


def test_imports_point_down():
    ours = [(module, name) for module, name in imports() if layer(name) is not None]
    assert len(ours) > 100
    assert [(module, name) for module, name in ours if layer(name) < layer(module)] == []


def test_only_training_imports_torch():
    importers = {module for module, name in imports() if name.split(".")[0] == "torch"}
    assert {module.split(".")[1] for module in importers} == {"training"}


def test_add_product_loads_nothing_heavy(store, path):
    command = [sys.executable, "-X", "importtime", COMMAND, "add-product", "a", f"--store={path}"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in lines}
    assert "lmdb" in loaded
    assert not loaded & {"torch", "numba", "grpc", "kafka", "s3fs", "pyarrow", "sqlite3"}


def test_kernels_are_cached_between_runs(trained, path):
    trained.search("red shoes")
    command = [COMMAND, "search", "red shoes", f"--store={path}"]
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    said = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
    assert "data loaded from" in said
    assert "data saved to" not in said
