"""Imports point one way, and heavy libraries load only where they are needed."""

import ast
import os
import pkgutil
import subprocess
import sys

import solar_stream
from tests.support.processes import COMMAND, ROOT

# Highest first. A module may import from its own layer and from those after it.
LAYERS = [
    "solar_stream_cli",
    "solar_stream_workers",
    *(
        f"solar_stream.{name}"
        for name in """
            client server __init__ store operations evaluation training ingest search models
            kernels node formats index checkpoints log analysis config schema records limits util
            errors
        """.split()  # noqa: SIM905
    ),
]
SOURCES = [
    file
    for folder in ("solar_stream", "cli", "workers")
    for file in (ROOT / folder).rglob("*.py")
    if "_pb2" not in file.name
]


def module_of(file):
    parts = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts[parts[0] != "solar_stream" :])


def layer(module):
    """None for another project's module. One of ours that is in no layer is an error."""
    if not module.startswith("solar_stream"):
        return None
    (depth,) = (depth for depth, name in enumerate(LAYERS) if f"{module}.".startswith(f"{name}."))
    return depth


def imports(files=SOURCES):
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from ((module_of(file), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                for alias in node.names:
                    public = node.module == "solar_stream" and alias.name in solar_stream.__all__
                    yield module_of(file), f"{node.module}.{'__init__' if public else alias.name}"


def test_the_root_of_the_package_stays_small():
    assert len(list(ROOT.glob("solar_stream/*.py"))) <= 8


def test_each_folder_of_tests_mirrors_one_of_the_source():
    own = {"cli", "workers", "compatibility", "faults", "learning"}
    folders = {file.parent.relative_to(ROOT / "tests") for file in ROOT.glob("tests/**/test_*.py")}
    assert {str(each) for each in folders if not (ROOT / "solar_stream" / each).is_dir()} == own


def test_imports_point_down():
    ours = [
        (m, name) for m, name in imports() if name != "solar_stream" and layer(name) is not None
    ]
    assert len(ours) > 100
    assert [(module, name) for module, name in ours if layer(name) < layer(module)] == []


def test_what_the_benchmarks_import_exists():
    """They take too long to run here, so a move could break them unseen."""
    names = {name for _, name in imports(ROOT.glob("benchmarks/*.py")) if "solar_stream" in name}
    assert len(names) > 10
    for name in names:
        pkgutil.resolve_name(name)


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
    run = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert "sh0" in run.stdout
    assert "data saved to" not in run.stdout
    assert "Compiling" not in run.stderr
