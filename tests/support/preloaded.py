"""Loads the libraries and the kernels once, for `solar-stream` commands that are forked from here.

A command then works within moments of its start, so a kill finds it at work and not at its imports.
"""

import os
import sys
import tempfile

from solar_stream import Store
from solar_stream.log import kafka  # noqa: F401
from solar_stream.server.grpc import server  # noqa: F401
from solar_stream.training import catch_up  # noqa: F401
from solar_stream_cli import app

with tempfile.TemporaryDirectory() as folder, Store.create(folder) as store:
    store.warm_up()


def run(arguments, log):
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    sys.argv[1:] = arguments
    app.main()
