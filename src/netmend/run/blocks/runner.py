"""Where tasks run and their results are kept: the contract, and this machine with its disk."""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir, mkstemp
from threading import Semaphore
from typing import Any, Protocol

import numpy as np

from netmend.compute.threads import thread_map
from netmend.errors import NetmendError
from netmend.models.cp.blocks import in_pairs
from netmend.run.blocks.budget import DEFAULT_BYTES, Budget

TASK_BYTES = 2e9  # of the budget, for each task that reads or builds blocks beside others

Task = Callable[..., Any]
# Stands for a result that is kept elsewhere. Passed to a task, alone or in a list, it turns
# into that result.
Handle = Any


class Runner(Protocol):
    budget: Budget

    def map(self, task: Task, *arguments: Iterable[Any]) -> Iterable[Any]:
        """Each call's result, in order."""

    def reduce(self, combine: Task, task: Task, *arguments: Iterable[Any]) -> Any:
        """The results combined by `in_pairs`."""

    def derive(self, task: Task, *arguments: Iterable[Any]) -> list[Handle]:
        """Keep each call's result."""

    def defer(self, task: Task, *arguments: Any) -> Handle:
        """One call whose result is needed only once."""

    def share(self, item: Any) -> Handle:
        """Something large that many tasks need."""

    def chunks(self, delayed: Sequence[Any]) -> list[Handle]:
        """The chunks of a Dask array."""

    def for_tasks_of(self, size: float) -> "Runner":
        """A runner that may run as many tasks of this many bytes at once as the budget holds."""


class Local:
    """Kept arrays go to files in `folder`, which the system caches as far as it has room."""

    def __init__(self, folder: Path, budget: Budget) -> None:
        self.folder, self.budget = folder, budget
        self._turns = Semaphore(budget.tasks)

    def map(self, task: Task, *arguments: Iterable[Any]) -> Iterable[Any]:
        def in_turn(*each: Any) -> Any:
            with self._turns:
                return _call(task, *each)

        return (thread_map if self.budget.tasks > 1 else map)(in_turn, *arguments)

    def reduce(self, combine: Task, task: Task, *arguments: Iterable[Any]) -> Any:
        return in_pairs(combine, self.map(task, *arguments))

    def derive(self, task: Task, *arguments: Iterable[Any]) -> list[Handle]:
        return list(self.map(lambda *each: self._kept(task(*each)), *arguments))

    def defer(self, task: Task, *arguments: Any) -> Handle:
        return _Deferred(_call, task, *arguments)

    def share(self, item: Any) -> Handle:
        return item

    def chunks(self, delayed: Sequence[Any]) -> list[Handle]:
        return [self.defer(chunk.compute) for chunk in delayed]

    def for_tasks_of(self, size: float) -> "Local":
        total = self.budget.total
        return Local(self.folder, Budget(total, max(int(Budget(total).room // size), 1)))

    def _kept(self, item: Any) -> Handle:
        if isinstance(item, tuple):
            return self.defer(getattr(item, "_make", tuple), [self._kept(part) for part in item])
        if not isinstance(item, np.ndarray) or not item.size:
            return item
        try:
            descriptor, path = mkstemp(dir=self.folder)
            with os.fdopen(descriptor, "wb") as file:
                item.tofile(file)
        except OSError as error:
            raise NetmendError(
                f"cannot keep blocks in {gettempdir()}: {error.strerror or error}; "
                "set TMPDIR to a folder with more room"
            ) from error
        handle = self.defer(_mapped, path, item.dtype, item.shape)
        weakref.finalize(handle, Path(path).unlink, missing_ok=True)
        return handle


@contextmanager
def on_this_machine(memory: float | None, threaded: bool) -> Iterator[Local]:
    """Tasks that use the thread pool themselves must not be `threaded`."""
    total = memory or DEFAULT_BYTES
    # Not the number of cores, on which the blocks, and so the answer, would then depend.
    tasks = max(int(total // TASK_BYTES), 2) if threaded else 1
    with TemporaryDirectory(prefix="netmend-", ignore_cleanup_errors=True) as folder:
        yield Local(Path(folder), Budget(total, tasks))


def same(item: Any) -> Any:
    return item


class _Deferred(partial):
    pass


def _call(task: Task, *arguments: Any) -> Any:
    return task(*map(_resolved, arguments))


def _resolved(item: Any) -> Any:
    if isinstance(item, list):
        return [_resolved(part) for part in item]
    return item() if isinstance(item, _Deferred) else item


def _mapped(path: str, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    # Copy-on-write, because kernels would be compiled again for a read-only array.
    return np.asarray(np.memmap(path, dtype, "c", shape=shape))
