"""A Dask client as a runner. Dask places the tasks, and redoes those that a lost worker held."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from distributed import Client, Future, KilledWorker

from netmend.compute.threads import serial_blas
from netmend.errors import NetmendError
from netmend.models.cp.blocks import in_pairs
from netmend.run.blocks.budget import DEFAULT_BYTES, Budget
from netmend.run.blocks.runner import Handle, Task, same
from netmend.run.cluster.threads import ThreadLimit

WAIT_SECONDS = 20  # for the scheduler to answer, and for its first worker
WORKING_SHARE = 0.5  # of a worker's memory limit; Dask keeps results in the rest
# Tasks that use results up go before those that make more, so that few pile up.
DEFERRED, DERIVED, RETURNED = range(3)


class Cluster:
    def __init__(self, client: Client, memory: float | None) -> None:
        workers = client.scheduler_info(n_workers=-1)["workers"]
        limits = [WORKING_SHARE * each["memory_limit"] for each in workers.values()]
        memory = memory or min(DEFAULT_BYTES, *(limit or DEFAULT_BYTES for limit in limits))
        self.client = client
        self.budget = Budget(memory, max(each["nthreads"] for each in workers.values()))
        # The address of each thread's worker.
        self.threads = [name for name in sorted(workers) for _ in range(workers[name]["nthreads"])]

    def map(self, task: Task, *arguments: Iterable[Any]) -> Iterator[Any]:
        calls = zip(*arguments, strict=True)
        return _results(deque(self._submit(task, call, RETURNED) for call in calls))

    def reduce(self, combine: Task, task: Task, *arguments: Iterable[Any]) -> Any:
        """Each thread combines a run of blocks, so the traffic does not grow with their number."""
        columns = [list(column) for column in arguments]
        size, task = self._run_length(len(columns[0])), partial(_reduced, combine, task)
        starts = range(0, len(columns[0]), size)
        runs = ([column[start : start + size] for start in starts] for column in columns)
        return in_pairs(combine, self.map(task, *runs))

    def derive(self, task: Task, *arguments: Iterable[Any]) -> list[Handle]:
        """The results that `reduce` will take together are asked for on one worker."""
        calls = list(zip(*arguments, strict=True))
        size = self._run_length(len(calls))
        homes = (self.threads[at // size % len(self.threads)] for at in range(len(calls)))
        return [
            self._submit(task, call, DERIVED, workers=[home], allow_other_workers=True)
            for call, home in zip(calls, homes, strict=True)
        ]

    def defer(self, task: Task, *arguments: Any) -> Handle:
        return self._submit(task, arguments, DEFERRED)

    def share(self, item: Any) -> Handle:
        # Unlike scattered data, the result of a task outlives the worker that held it.
        return self.defer(partial(same, item))

    def chunks(self, delayed: Sequence[Any]) -> list[Handle]:
        return self.client.compute(list(delayed), priority=DEFERRED)

    def for_tasks_of(self, size: float) -> "Cluster":
        return self

    def _submit(self, task: Task, call: Sequence[Any], priority: int, **where: Any) -> Future:
        return self.client.submit(task, *call, pure=False, priority=priority, **where)

    def _run_length(self, count: int) -> int:
        """A power of two, for `in_pairs`: the longest that gives the threads even shares."""
        size, threads = 1 << count.bit_length(), len(self.threads)
        while size > 1 and size * -(-count // (size * threads)) > 1.2 * -(-count // threads):
            size //= 2
        return size


@contextmanager
def on_cluster(client: Client | str, memory: float | None) -> Iterator[Cluster]:
    """`client` may be a scheduler's address. `memory` is for each worker."""
    if not isinstance(client, Client | str):
        raise NetmendError(f"client must be a distributed.Client or an address, not {client!r}")
    with ExitStack() as stack:
        connected = stack.enter_context(_connect(client)) if isinstance(client, str) else client
        try:
            connected.wait_for_workers(1, WAIT_SECONDS)
        except TimeoutError as error:
            raise NetmendError("the cluster has no workers; start some with dask worker") from error
        connected.register_plugin(ThreadLimit())
        try:
            yield Cluster(connected, memory)
        except KilledWorker as error:
            raise NetmendError(
                "one task ended several workers, most likely for want of memory; "
                "pass a lower --memory, or give the workers more"
            ) from error


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise NetmendError(
            f"cannot reach a Dask scheduler at {address!r}: {error}; give the address that it "
            "printed, such as tcp://localhost:8786"
        ) from error


def _results(futures: deque[Future]) -> Iterator[Any]:
    while futures:
        yield futures.popleft().result()


def _reduced(combine: Task, task: Task, *columns: list[Any]) -> Any:
    with serial_blas():
        return in_pairs(combine, map(task, *columns))
