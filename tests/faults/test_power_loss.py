"""The power fails under a store on a real file system, which drops all that was not flushed."""

import fcntl
import os
import random
import shutil
import struct
import subprocess
import sys

import pytest

from solar_stream import Store
from tests.support import shop
from tests.support.processes import ROOT

pytestmark = pytest.mark.slow

CUTS = int(os.environ.get("POWER_CUTS", "4"))
# The call with which file systems' own tests cut the power: stop now, and flush nothing.
SHUTDOWN, NO_FLUSH = 0x8004587D, struct.pack("I", 2)
WRITER = """
import itertools, sys
from pathlib import Path
from solar_stream import Event, Product, Store
from tests.support import shop

path, first = Path(sys.argv[1]), int(sys.argv[2])
store = Store(path) if first else Store.create(path, settings=shop.SMALL | {"training.replays": 1})
for n in itertools.count(first):
    store.add_products([Product(f"p{n}", "Tea"), Product("price", fields={"price": n})])
    store.add_events([Event(f"query {n}", [f"p{n}"], source="till", seq=n)])
    store.add_synonyms(f"word{n} => tea")
    if n % 8 == 7:
        store.train(device="cpu")
    print(n, flush=True)
"""


class Disk:
    def __init__(self, folder, kind):
        self._image, self.root = folder / "disk.img", folder / "disk"
        self.root.mkdir()
        with self._image.open("wb") as image:
            image.truncate(2**29)
        subprocess.run([f"mkfs.{kind}", "-q", self._image], check=True)

    def mount(self):
        return not subprocess.run(["mount", "-o", "loop", self._image, self.root]).returncode

    def cut(self):
        descriptor = os.open(self.root, os.O_RDONLY)
        fcntl.ioctl(descriptor, SHUTDOWN, NO_FLUSH)
        os.close(descriptor)

    def unmount(self):
        subprocess.run(["umount", self.root], check=True)


@pytest.fixture(params=["ext4", "xfs"])
def disk(request, tmp_path):
    if not shutil.which(f"mkfs.{request.param}"):
        pytest.skip(f"mkfs.{request.param} is not installed")
    if not (made := Disk(tmp_path, request.param)).mount():
        pytest.skip("a disk of our own needs the right to mount")
    yield made
    subprocess.run(["umount", "--lazy", made.root], check=True)


def test_no_acknowledged_write_is_lost(disk):
    path, rng, acknowledged = disk.root / "shop/store", random.Random(0), 0
    for cut in range(CUTS):
        command = [sys.executable, "-c", WRITER, path, str(acknowledged)]
        options = {"cwd": ROOT, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **options) as writer:
            # The first cut comes when the store is new, and the second as it begins to train.
            for _ in range([1, 6, rng.randrange(8, 30)][min(cut, 2)]):
                acknowledged = int(writer.stdout.readline()) + 1
            (witness := disk.root / f"witness {cut}").write_text("never flushed")
            disk.cut()
            writer.kill()
            acknowledged = max([acknowledged, *(int(line) + 1 for line in writer.stdout)])
        disk.unmount()
        assert disk.mount()
        assert not witness.exists() or witness.read_text() != "never flushed"

        with Store(path) as store:
            assert store.verify() == []
            assert min(shop.learnt(store)) >= acknowledged // 8 * 8
            assert all(store.get_product(f"p{n}") for n in range(acknowledged))
            assert store.get_product("price").fields["price"] >= acknowledged - 1
            assert len(store.synonyms()) >= acknowledged
            store.train(device="cpu")
            assert {*shop.learnt(store)} in ({acknowledged}, {acknowledged + 1})
