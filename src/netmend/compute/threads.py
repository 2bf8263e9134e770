"""The thread pool that kernels run on."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from numba.core import config
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


def thread_map(task: Callable[..., Result], *arguments: Iterable[Any]) -> Iterator[Result]:
    """`map` on every core (NUMBA_NUM_THREADS sets how many), in order. Tasks must not nest."""
    return _pool(os.getpid()).map(task, *arguments)


def serial_blas() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread: its own would fight the pool's, and change sums' rounding."""
    return _blas().limit(limits=1, user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(vars(config)["NUMBA_NUM_THREADS"], thread_name_prefix="netmend")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
