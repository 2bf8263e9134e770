"""Hold each worker to its own number of threads. Nothing heavy may be imported before that."""

import os
import sys

from distributed import Worker, WorkerPlugin


class ThreadLimit(WorkerPlugin):
    """What Dask does for BLAS, done for netmend's pool and Polars'. A user's own setting stands."""

    name = "netmend-threads"
    idempotent = True

    def setup(self, worker: Worker) -> None:
        # A worker inside the user's process shares its pools.
        if worker.address.startswith("inproc:"):
            return
        for variable in ("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"):
            os.environ.setdefault(variable, str(worker.state.nthreads))
        if numba := sys.modules.get("numba"):
            numba.config.reload_config()
