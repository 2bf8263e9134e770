"""A real cluster of separate processes, on loopback."""

import os
import signal
import socket
import threading
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from meshes import assert_same_fit, counted, mesh, saved, table_of
from polars.testing import assert_frame_equal

import netmend
from benchmarks.scale_tools import at_each, local_cluster, mesh_array, sweep_traffic
from netmend.cli.main import main

da = pytest.importorskip("dask.array")

TRUTH, OBSERVED = mesh(8, 2000)
MEMORY = "20MB"
SETTINGS = {"rank": 3, "ridge": 0.1, "smooth": 0.1, "max_sweeps": 8, "tol": 0}


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as client:
        yield client


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return saved(table_of(OBSERVED), tmp_path_factory.mktemp("data") / "in.parquet")


@contextmanager
def killing_a_worker(client, stage, done):
    """End a worker of this test's own cluster when the stage has got this far."""
    victim = min(client.run(os.getpid).values())
    with at_each(stage, lambda at: at == done and os.kill(victim, signal.SIGKILL)):
        yield
    client.wait_for_workers(2, 60)
    assert victim not in client.run(os.getpid).values()


@pytest.mark.parametrize(
    "settings",
    [
        SETTINGS,
        {"rank": 2, "max_sweeps": 5},
        SETTINGS | {"loss": netmend.Poisson(), "solver": "multiplicative", "smooth": 0},
    ],
)
def test_a_dask_array_matches_one_machine(client, settings):
    array = da.from_array(OBSERVED, chunks=(5, 8, 700))
    fit = netmend.decompose(array, client=client, **settings)
    assert_same_fit(fit, netmend.decompose(OBSERVED, **settings))


def test_data_in_memory_is_handed_over(client):
    table = table_of(OBSERVED)
    fit = netmend.decompose(table, client=client, **SETTINGS)
    assert_same_fit(fit, netmend.decompose(table, **SETTINGS))


def test_the_command_takes_an_address(client, source, tmp_path):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]
    command = ["decompose", str(source), "-o", str(tmp_path / "model.npz"), *flags]
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    expected = netmend.decompose(OBSERVED, **SETTINGS).model.to_array()
    np.testing.assert_allclose(
        netmend.Model.load(tmp_path / "model.npz").to_array(), expected, 1e-3
    )


def test_traffic_does_not_grow_with_the_cells(client):
    sparse, dense = (sweep_traffic(client, mesh_array(130, 420, seen), 3) for seen in (0.1, 1))
    assert sparse > 100_000
    assert dense < 1.1 * sparse


def test_a_fill_matches_one_machine_and_uses_one_thread_a_worker(client, source, tmp_path):
    netmend.fill(source, out=tmp_path / "here.parquet", memory=MEMORY)
    netmend.fill(source, out=tmp_path / "there", memory=MEMORY, client=client)
    assert_frame_equal(*(pl.read_parquet(tmp_path / name) for name in ("here.parquet", "there")))

    def threads():
        ours = sum(thread.name.startswith("netmend") for thread in threading.enumerate())
        return ours, pl.thread_pool_size()

    assert list(client.run(threads).values()) == [(1, 1), (1, 1)]


def test_counters_and_remarks_match_one_machine(client, tmp_path):
    remark = pl.when(pl.int_range(pl.len()) % 99 == 0).then(pl.col("time").cast(str))
    table = table_of(counted(TRUTH, OBSERVED)[:4, :4, :700]).with_columns(remark=remark)
    source, options = saved(table, tmp_path / "in.parquet"), {"counter": True, "memory": "2MB"}
    options |= {"time": "time", "keys": ["origin", "destination"]}
    netmend.fill(source, out=tmp_path / "here", **options)
    netmend.fill(source, out=tmp_path / "there", client=client, **options)
    assert len(list((tmp_path / "there").iterdir())) > 1
    assert_frame_equal(*(pl.read_parquet(tmp_path / name) for name in ("here", "there")))


def test_bad_input_found_by_a_worker_is_reported(client, tmp_path):
    array = da.from_array(np.where(np.nanmax(OBSERVED) == OBSERVED, np.inf, OBSERVED), chunks=500)
    with pytest.raises(netmend.NetmendError, match="is infinite"):
        netmend.fill(array, out=tmp_path / "out.parquet", client=client)
    with pytest.raises(netmend.NetmendError, match="name an output"):
        netmend.fill(array, client=client)
    assert not list(tmp_path.iterdir())


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr("netmend.run.cluster.runner.WAIT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(netmend.NetmendError, match="cannot reach"):
            netmend.decompose(OBSERVED, 2, client=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_a_worker_killed_during_a_fit_changes_nothing(client, source):
    expected = netmend.decompose(source, client=client, **SETTINGS)
    with killing_a_worker(client, "fitting", 3):
        fit = netmend.decompose(source, client=client, **SETTINGS)
    assert fit.history == expected.history
    np.testing.assert_equal(fit.model.factors, expected.model.factors)


def test_a_worker_killed_during_a_fill_changes_nothing(client, source, tmp_path):
    netmend.fill(source, out=tmp_path / "here", memory=MEMORY)
    with killing_a_worker(client, "blocks", 1):
        netmend.fill(source, out=tmp_path / "there", memory=MEMORY, client=client)
    assert_frame_equal(*(pl.read_parquet(tmp_path / name) for name in ("here", "there")))
