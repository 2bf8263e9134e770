"""The disk cache, seen from fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import netmend
from netmend.compute.quick_load import load_quickly

CONSTANTS = """
import enum
import numpy as np

NUMBER, TABLE, PAIR, HIDDEN = {0}, np.array([0, {1}]), (0, {2}), {3}
Kind = enum.IntEnum("Kind", dict(ONE={4}))
"""
KERNELS = """
from netmend.compute.jit import kernel
from sample import constants
from sample.constants import NUMBER, PAIR, TABLE, Kind

@kernel
def outer():
    return later()

@kernel
def later():
    return NUMBER + TABLE[1] + PAIR[1] + constants.HIDDEN + Kind.ONE.value
"""


def run(code, folder, **environment):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(
        command, cwd=folder, env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_kernel_is_reused_until_an_imported_constant_changes(tmp_path):
    (package := tmp_path / "sample").mkdir()
    (package / "kernels.py").write_text(KERNELS)

    def total_and_hits(numbers):
        (package / "constants.py").write_text(CONSTANTS.format(*numbers))
        code = "from sample.kernels import outer; print(outer(), len(outer.stats.cache_hits))"
        return list(map(int, run(code, tmp_path)))

    numbers = [1] * 5
    assert total_and_hits(numbers) == [5, 0]
    assert total_and_hits(numbers) == [5, 1]
    for place in range(5):
        numbers[place] = 2
        assert total_and_hits(numbers) == [sum(numbers), 0]


def test_a_read_only_install_with_no_home_runs(tmp_path):
    # Root ignores permissions, but not even root can make a folder where a file is.
    install, nowhere = tmp_path / "netmend", tmp_path / "file"
    shutil.copytree(
        Path(netmend.__file__).parent, install, ignore=shutil.ignore_patterns("__pycache__")
    )
    nowhere.touch()
    for module in list(install.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    before = set(tmp_path.rglob("*"))
    code = (
        "import netmend, numpy; netmend.fill, netmend.Stream;"
        "fit = netmend.decompose([[3, 4, 5], [6, 8, numpy.nan]], 1, ridge=0, smooth=0);"
        "print(netmend.__file__, fit.model.at([[1, 2]])[0])"
    )
    module, estimate = run(code, tmp_path, HOME=str(nowhere / "home"))
    assert module == str(install / "__init__.py")
    assert float(estimate) == pytest.approx(10, rel=0.01)
    assert set(tmp_path.rglob("*")) == before


SUM = """
from netmend.compute.jit import kernel
from netmend.compute.lanes import load, total

@kernel
def doubled_sum(numbers):
    return total(load(numbers + numbers, 0))
"""
USE = """
import sys, numpy
from sample import doubled_sum
ones = numpy.float32(numpy.arange(16) < 8)
print(doubled_sum(ones), len(doubled_sum.stats.cache_hits), "numba.np.linalg" in sys.modules)
"""
# Each leaves Numba working, as a new release would, but takes away something that we call.
CHANGES = {
    "a method is renamed": """
from numba.core.caching import Cache
Cache._read = Cache._load_overload
del Cache._load_overload
Cache.load_overload = lambda self, sig, context: context.refresh() or self._read(sig, context)
""",
    "a method takes other arguments": """
from numba.core.caching import Cache
read = Cache._load_overload
Cache._load_overload = lambda self, both: read(self, *both)
Cache.load_overload = lambda self, *both: both[1].refresh() or self._load_overload(both)
""",
    "the feature call is gone": """
import numba
from llvmlite import binding
numba.njit(lambda: 0).targetctx.codegen()
del binding.get_host_cpu_features
""",
}


def test_a_cached_kernel_loads_without_the_compiler(tmp_path):
    (tmp_path / "sample.py").write_text(SUM)
    assert run(USE, tmp_path) == ["16.0", "0", "True"]
    assert run(USE, tmp_path) == ["16.0", "1", "False"]


@pytest.mark.parametrize("change", CHANGES)
def test_kernels_compile_and_are_reused_when_numbas_insides_change(change, tmp_path):
    (tmp_path / "sample.py").write_text(SUM)
    for hits in "01":
        assert run(CHANGES[change] + USE, tmp_path)[:2] == ["16.0", hits]


@pytest.mark.parametrize("insides", [{}, {"_cache": None}])
def test_a_kernel_whose_cache_is_elsewhere_is_left_alone(insides):
    compiled = SimpleNamespace(**insides)
    load_quickly(compiled)
    assert vars(compiled) == insides
