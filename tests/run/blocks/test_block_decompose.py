import tempfile

import dask.array as da
import numpy as np
import polars as pl
import pytest
from meshes import TIGHT, assert_same_fit, mesh, saved, table_of

import netmend
from netmend.cli.main import main

TRUTH, OBSERVED = mesh()
SETTINGS = {"rank": 3, "ridge": 0.1, "smooth": 0.1, "max_sweeps": 6, "tol": 0}
ROOMY = "7MB"  # too little for one piece, and enough for the blocks that one piece is cut into


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.iterdir())


def test_parquet_in_blocks_matches_one_piece(tmp_path, monkeypatch):
    blanks = table_of(np.where(np.isnan(OBSERVED), 1, np.nan)).head(99)
    table = pl.concat([table_of(OBSERVED), blanks.with_columns(value=None)], how="vertical_relaxed")
    source = saved(table.sample(fraction=1, shuffle=True, seed=0), tmp_path / "in.parquet")
    whole = netmend.decompose(source, **SETTINGS)
    monkeypatch.delattr("netmend.sources.files.parquet.read")
    blocks = netmend.decompose(source, memory=ROOMY, **SETTINGS)
    assert_same_fit(blocks, whole)
    np.testing.assert_equal(blocks.model.labels, whole.model.labels)


def test_a_tight_budget_cuts_smaller_blocks_and_fits_as_well():
    truth, observed = mesh(nodes=12)
    array = da.from_array(observed, chunks=(5, 12, 50))
    settings = {"rank": 3, "max_sweeps": 30}
    fits = [netmend.decompose(array, memory=memory, **settings) for memory in ("4MB", None)]
    blocks, whole = (np.linalg.norm(fit.model.to_array() - truth) for fit in fits)
    assert blocks != whole
    assert blocks == pytest.approx(whole, rel=0.1)


def test_the_command_refuses_a_rank_that_cannot_fit(tmp_path, capsys):
    source = saved(table_of(OBSERVED), tmp_path / "in.parquet")
    command = ["decompose", str(source), "-o", str(tmp_path / "model.npz"), "--memory", TIGHT]
    assert main([*command, "--rank", "200"]) == 2
    assert "pass --memory" in capsys.readouterr().err
    assert main([*command, "--rank", "2", "--max-sweeps", "3"]) == 0
    assert netmend.Model.load(tmp_path / "model.npz").shape == TRUTH.shape
