"""The thread pool that kernels run on."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from numba import config
from threadpoolctl import OpenBLASController, ThreadpoolController

Result = TypeVar("Result")


def thread_map(task: Callable[..., Result], *arguments: Iterable[Any]) -> Iterator[Result]:
    """`map` on every core (NUMBA_NUM_THREADS sets how many), in order. Tasks must not nest."""
    return _pool(os.getpid()).map(task, *arguments)


class _SerialBlas:
    """The limit is the whole process's, so the first caller sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.callers = Lock(), 0
        self.before: list[int] = []

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.callers:
                self.before = [library.num_threads for library in _blas()]
                _set_blas_threads([1] * len(self.before))
            self.callers += 1
        try:
            yield
        finally:
            with self.lock:
                self.callers -= 1
                if not self.callers:
                    _set_blas_threads(self.before)


# Holds BLAS to one thread: its own would fight the pool's, and change sums' rounding.
serial_blas = _SerialBlas()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(vars(config)["NUMBA_NUM_THREADS"], thread_name_prefix="netmend")


def _set_blas_threads(counts: list[int]) -> None:
    for library, count in zip(_blas(), counts, strict=True):
        library.set_num_threads(count)
    # From threadpoolctl 3.8 on, no other thread could otherwise set them back.
    getattr(OpenBLASController, "clear_controlling_thread", lambda: None)()


@cache
def _blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers
