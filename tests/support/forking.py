"""Loads torch once, and forks a `solar-stream` command for each line of JSON that it is sent."""

import json
import os
import sys

import torch  # noqa: F401

from solar_stream.training import catch_up  # noqa: F401
from solar_stream_cli import app

for line in sys.stdin:
    arguments, environment, log = json.loads(line)
    if not (child := os.fork()):
        for stream in (1, 2):
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
        os.environ.update(environment)
        sys.argv[1:] = arguments
        app.main()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
