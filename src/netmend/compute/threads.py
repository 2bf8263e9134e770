"""The thread pool that kernels run on."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from numba.core import config
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


def thread_map(task: Callable[..., Result], *arguments: Iterable[Any]) -> Iterator[Result]:
    """`map` on every core (NUMBA_NUM_THREADS sets how many), in order. Tasks must not nest."""
    return _pool(os.getpid()).map(task, *arguments)


class _SerialBlas:
    """The limit is the whole process's, so the first caller sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.callers, self.limit = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.callers:
                self.limit.enter_context(_blas().limit(limits=1, user_api="blas"))
            self.callers += 1
        try:
            yield
        finally:
            with self.lock:
                self.callers -= 1
                if not self.callers:
                    self.limit.close()


# Holds BLAS to one thread: its own would fight the pool's, and change sums' rounding.
serial_blas = _SerialBlas()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(vars(config)["NUMBA_NUM_THREADS"], thread_name_prefix="netmend")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
