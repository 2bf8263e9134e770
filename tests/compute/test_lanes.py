"""The kernels at the width of lanes that this machine does not choose."""

import os
import subprocess
import sys
from pathlib import Path

from netmend.compute.lanes import WIDTH

# LLVM splits or joins lanes to fit the registers, so either width runs on any machine.
RERUN = """
import sys, pytest
from unittest.mock import patch

with patch("numba.core.codegen.get_host_cpu_features", return_value={features!r}):
    from netmend.compute.lanes import WIDTH
assert WIDTH == {width}
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "tests/cp/test_kernels.py"]))
"""


def test_the_kernels_pass_their_tests_at_the_other_width(tmp_path):
    features, width = ("+avx512f", 16) if WIDTH == 8 else ("+avx2", 8)
    done = subprocess.run(
        [sys.executable, "-c", RERUN.format(features=features, width=width)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
