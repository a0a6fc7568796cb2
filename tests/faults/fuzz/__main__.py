"""Fuzzes one parser, guided by coverage, until the time is up or it fails.

    python -m tests.faults.fuzz filters 600

An input that crashes it, or takes over ten seconds, is saved in found/, which the tests replay.
"""

import hashlib
import logging
import sys
import warnings
from pathlib import Path

import atheris

from tests.faults.fuzz.mutation import changed

# numba cannot compile instrumented code, and atheris excludes modules one by one.
kernels = Path(__file__).parents[3].glob("solar_stream/kernels/*.py")
compiled = [f"solar_stream.kernels.{path.stem}" for path in kernels]
with atheris.instrument_imports(include=["solar_stream"], exclude=compiled):
    from tests.faults.fuzz.targets import ROOT, TARGETS


def mutate(data, most, seed):
    return changed(data, seed)[:most] if seed % 2 else atheris.Mutate(data, most)


name, seconds, *flags = sys.argv[1:]
target, seeds = TARGETS[name]
(corpus := ROOT / ".cache/fuzz" / name).mkdir(parents=True, exist_ok=True)
for seed in seeds():
    (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
logging.disable()
warnings.simplefilter("ignore")
found = Path(__file__).with_name("found") / name
limits = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=8192", "-rss_limit_mb=2048"]
arguments = [sys.argv[0], str(corpus), *limits, f"-artifact_prefix={found}-", *flags]
atheris.Setup(arguments, target, custom_mutator=mutate)
atheris.Fuzz()
