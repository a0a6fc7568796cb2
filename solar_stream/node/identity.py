"""Tells a node's own folder from a copy of one, which must not write until it is declared."""

import json
import os
from contextlib import suppress
from pathlib import Path

from solar_stream.util import files

_FILE = "host.json"


def stamp(store: Path) -> None:
    """Give the folder a new id.

    It is stored with inode numbers, which survive `mv` but no kind of copying.
    """
    with files.draft(store / _FILE) as drafted:
        drafted.touch()
        inodes = [store.stat().st_ino, drafted.stat().st_ino]
        drafted.write_text(json.dumps({"id": os.urandom(16).hex(), "inodes": inodes}) + "\n")
        files.sync(drafted)
        drafted.replace(store / _FILE)
    files.sync(store)


def id_of(store: Path) -> str | None:
    """Return the folder's id, or None if the folder is a copy or its id cannot be read."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        stored = json.loads((store / _FILE).read_bytes())
        if stored["inodes"] == [store.stat().st_ino, (store / _FILE).stat().st_ino]:
            return str(stored["id"])
    return None
