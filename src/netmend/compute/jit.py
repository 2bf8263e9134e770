"""The one place that compiles kernels: flags, the disk cache, and the notice on first use."""

import hashlib
import inspect
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.dispatcher import Dispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would delete NaN checks. Serial nogil kernels on a thread pool are safe under
# concurrent callers and fork, which Numba's own threading layers are not.
FLAGS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the result on disk where there is a place to write."""
    function.__qualname__ += "_" + _fingerprint(function)
    try:
        return numba.njit(cache=True, **FLAGS)(function)
    except RuntimeError:
        return numba.njit(**FLAGS)(function)


def inlined(function: Function) -> Function:
    """A piece of a kernel, always compiled into its callers so that their constants fold."""
    function.__qualname__ += "_" + _fingerprint(function)
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **FLAGS)(function)


def _fingerprint(function: Callable[..., Any]) -> str:
    """Name all that a kernel is built from: Numba's cache watches only the kernel's own file."""
    helpers = [
        helper.py_func.__qualname__
        for helper in function.__globals__.values()
        if isinstance(helper, Dispatcher)
    ]
    files = [Path(inspect.getfile(function)), Path(__file__), Path(__file__).with_name("lanes.py")]
    return hashlib.sha256(repr([helpers, [_digest(file) for file in files]]).encode()).hexdigest()[
        :8
    ]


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
