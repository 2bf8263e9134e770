"""The one place that compiles kernels: flags, the disk cache, and the notice on first use."""

import hashlib
import inspect
import logging
from collections.abc import Callable, Iterator, Mapping
from enum import EnumMeta
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted

from netmend.compute.quick_load import load_quickly

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would delete NaN checks. Serial nogil kernels on a thread pool are safe under
# concurrent callers and fork, which Numba's own threading layers are not.
FLAGS: dict[str, Any] = {
    "nogil": True,
    # Else a call may reach either of two builds of a kernel, which round their sums differently.
    "forceinline": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the result on disk where there is a place to write."""
    function.__qualname__ += "_" + _fingerprint(function)
    try:
        compiled: Any = numba.njit(cache=True, **FLAGS)(function)
    except RuntimeError:  # No folder is writable.
        compiled = numba.njit(**FLAGS)(function)
    load_quickly(compiled)
    return compiled


def inlined(function: Function) -> Function:
    """A piece of a kernel that Python never calls, and that is quicker to compile for it."""
    function.__qualname__ += "_" + _fingerprint(function)
    flags: dict[str, Any] = FLAGS | {"no_cpython_wrapper": True}
    compiled: Any = numba.njit(**flags)(function)
    return compiled


def _fingerprint(function: Callable[..., Any]) -> str:
    """Name all that a kernel is built from: Numba's cache watches only the kernel's own file."""
    package = function.__module__.partition(".")[0]
    scopes = [function.__globals__] + [
        vars(module)
        for module in function.__globals__.values()
        if isinstance(module, ModuleType) and module.__name__.partition(".")[0] == package
    ]
    files = [Path(inspect.getfile(function)), Path(__file__), Path(__file__).with_name("lanes.py")]
    parts = [*map(_digest, files), *(part for scope in scopes for part in _compiled_in(scope))]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def _compiled_in(scope: Mapping[Any, Any]) -> Iterator[Any]:
    """The helpers and constants of a namespace, which Numba copies into a kernel's code."""
    for name, value in scope.items():
        if is_jitted(value):
            yield name, value.py_func.__qualname__
        elif isinstance(value, int | float | np.number):
            yield name, value
        elif isinstance(value, np.ndarray):
            yield name, value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
        elif isinstance(value, tuple):
            yield name, list(_compiled_in(dict(enumerate(value))))
        elif isinstance(value, EnumMeta):
            yield name, repr(value.__members__)


@cache
def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("netmend."):
            self.given = True
            logging.getLogger("netmend").warning(
                "Compiling netmend's kernels for this machine; later runs reuse them."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
