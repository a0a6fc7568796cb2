"""Compiles the search kernels into the wheel, or into the checkout for an editable install.

Hatch calls the hook, which runs this file again as a program. SOLAR_STREAM_PRECOMPILE=0 skips it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The x86-64-v3 level, which nearly every such processor since 2015 has.
_FEATURES = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"


class Precompile(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if os.environ.get("SOLAR_STREAM_PRECOMPILE") == "0":
            return
        if subprocess.run([sys.executable, __file__], cwd=self.root).returncode:
            self.app.display_warning(
                "The kernels are not precompiled, so a first search will wait."
            )


def main() -> None:
    from llvmlite import binding

    host, wanted = binding.get_host_cpu_features(), _FEATURES.split()
    modern = all(host.get(name) for name in wanted)
    os.environ["NUMBA_CPU_NAME"] = "x86-64-v3" if modern else "generic"
    os.environ["NUMBA_CPU_FEATURES"] = ",".join(f"+{name}" for name in wanted if modern)

    from solar_stream import Store
    from solar_stream.kernels import jit

    jit.PRECOMPILED.is_being_filled = True
    for stale in {*jit.PRECOMPILED.path.parent.glob("*")} - {jit.PRECOMPILED.path}:
        shutil.rmtree(stale)
    with tempfile.TemporaryDirectory() as folder, Store.create(folder) as store:
        store.warm_up()


if __name__ == "__main__":
    main()
