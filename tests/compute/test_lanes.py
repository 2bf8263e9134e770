"""The kernels at the width of lanes that this machine does not choose."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding

from netmend.compute import lanes
from netmend.compute.lanes import WIDTH

# LLVM splits or joins lanes to fit the registers, so either width runs on any machine.
RERUN = """
import sys, numba, pytest
from unittest.mock import patch

with patch("llvmlite.binding.get_host_cpu_features", return_value={features!r}):
    from netmend.compute.lanes import WIDTH
assert WIDTH == {width}
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "tests/models/cp/test_kernels.py"]))
"""


def test_the_kernels_pass_their_tests_at_the_other_width(tmp_path):
    features, width = {"avx512f": WIDTH == 8}, 24 - WIDTH
    done = subprocess.run(
        [sys.executable, "-c", RERUN.format(features=features, width=width)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def refuse():
    raise RuntimeError("failed to get host cpu features.")


@pytest.mark.parametrize("call", [None, refuse, dict, lambda: "+avx512f", lambda target: {}])
def test_narrow_lanes_serve_where_the_features_cannot_be_read(call, monkeypatch):
    monkeypatch.setattr(binding, "get_host_cpu_features", call)
    assert lanes._register_width() == 8
