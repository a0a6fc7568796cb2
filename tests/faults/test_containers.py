"""What containers change: process ids, the address space and the file system."""

import errno
import os
import resource
import subprocess
import sys
from contextlib import contextmanager

import pytest

from solar_stream import Product, Store
from tests.support import shop
from tests.support.processes import COMMAND

CONTAINED = ["unshare", "--pid", "--fork", "--kill-child"]  # The command's id is 1.
READER = """
import sys
from pathlib import Path
from solar_stream.node import Node
node = Node(Path(sys.argv[1]))
held = node.catalog.db.read()
print(flush=True)
sys.stdin.read()
"""
WRITER = """
import sys
from solar_stream import Store
with Store(sys.argv[1]) as store:
    for price in range(300):
        store.update_products([{"id": "sh0", "price": price}])
"""


@contextmanager
def reading(path):
    if subprocess.run([*CONTAINED, "true"], capture_output=True).returncode:
        pytest.skip("a namespace of process ids needs root")
    command = [*CONTAINED, sys.executable, "-c", READER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert reader.stdout.readline()
        yield reader


def test_a_namesake_in_another_container_is_refused(trained, path, cli):
    command = [*CONTAINED, COMMAND, "add-product", "new", f"--store={path}"]
    with reading(path):
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, trained.get_product("new")) == (1, None)
        assert "another container" in done.stderr
        assert "shareProcessNamespace" in done.stderr
        cli.run("add-product", "other")  # Any other id will do, in any namespace.
    assert subprocess.run(command).returncode == 0
    assert (trained.status().products, trained.verify()) == (42, [])


def test_a_restarted_container_frees_what_its_killed_namesake_was_reading(trained, path):
    with reading(path) as reader:
        reader.kill()
        reader.stdout.read()
    before = (path / "index/catalog/data.mdb").stat().st_size
    subprocess.run([*CONTAINED, sys.executable, "-c", WRITER, path], check=True)
    assert (path / "index/catalog/data.mdb").stat().st_size < before + 2**20


def limited(gib, *arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (int(gib * 2**30),) * 2)

    return subprocess.run([COMMAND, *arguments], preexec_fn=limit, capture_output=True, text=True)


def test_a_limit_on_the_address_space(trained, path):
    trained.warm_up()
    assert limited(1, "add-product", "a", "--title=Kettle", f"--store={path}").returncode == 0
    assert "Kettle" in limited(4, "search", "kettle", f"--store={path}").stdout


def test_a_store_that_outgrows_the_address_space_says_so(store, path):
    os.truncate(path / "log/data.mdb", 2**33)
    done = limited(1, "add-product", "a", f"--store={path}")
    assert (done.returncode, "a higher `ulimit -v`" in done.stderr) == (1, True)


def test_a_file_system_that_cannot_reserve_space(path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EOPNOTSUPP, os.strerror(errno.EOPNOTSUPP))

    monkeypatch.setattr(os, "posix_fallocate", unsupported)
    with Store.create(path, settings=shop.SMALL) as store:
        assert store.add_products([Product("a")]) == 1
    assert (path / "log/lock.mdb").stat().st_blocks * 512 >= 128 * 1_024
