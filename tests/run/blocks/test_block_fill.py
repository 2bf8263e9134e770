"""A fill in blocks, held against the fill of the same input in one piece."""

import json

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from in_blocks import assert_like_one_piece, in_blocks
from meshes import KEYS, START, STEP, TIGHT, mesh, saved, table_of, tensor_of
from polars.testing import assert_frame_equal

import netmend
from netmend.cli.main import main

TRUTH, OBSERVED = mesh()
TABLE = table_of(OBSERVED)


def test_shuffled_files_are_filled_about_as_well_as_in_one_piece(tmp_path):
    for (origin,), rows in TABLE.sample(fraction=1, shuffle=True, seed=0).group_by("origin"):
        (folder := tmp_path / "in" / f"origin={origin}").mkdir(parents=True)
        saved(rows.drop("origin"), folder / "part.parquet")
    results = assert_like_one_piece(tmp_path / "in", tmp_path)
    blocks, piece = (np.abs(tensor_of(t, TRUTH.shape) - TRUTH).sum() for t in results)
    assert blocks < 1.02 * piece
    lower, upper = (tensor_of(results[0], TRUTH.shape, part) for part in ("lower", "upper"))
    assert 0.8 < ((lower <= TRUTH) & (upper >= TRUTH))[np.isnan(OBSERVED)].mean() < 0.97


def test_lifespans_long_gaps_and_downtime_reach_across_blocks(tmp_path):
    observed = OBSERVED.copy()
    observed[0, 1, :700] = observed[1, 2, 400:] = observed[2, 3] = np.nan
    observed[3, 4, 200:1300] = np.nan
    for start in range(20, 1400, 47):
        observed[4, 5, start : start + 20 + start % 3] = np.nan
    table = table_of(observed).with_columns(
        site=pl.col("origin") + "-site", loss=pl.col("value") / 7
    )
    exclude = [(START + 300 * STEP, START + 900 * STEP, {"origin": "n5"})]
    options = {"max_gap": "22h", "exclude": exclude, "keys": KEYS[1:], "all_pairs": True}
    blocks, _ = assert_like_one_piece(saved(table, tmp_path / "in.parquet"), tmp_path, **options)
    assert (blocks["value_status"] == "inactive").sum() > 700 + 1100 + 1100


def test_a_blackout_of_several_blocks_and_a_column_that_starts_late(tmp_path):
    observed = OBSERVED.copy()
    observed[..., 300:1100] = np.nan
    late = pl.when(pl.col("time") > START + 1490 * STEP).then(pl.col("value"))
    source = saved(table_of(observed).with_columns(loss=late), tmp_path / "in.parquet")
    assert_like_one_piece(source, tmp_path, memory="3MB")


@pytest.mark.parametrize("seed", [0, 1])
def test_a_blackout_longer_than_a_block_is_filled_as_well_and_as_honestly(tmp_path, seed):
    noise = np.random.default_rng(5).lognormal(0, 0.05, TRUTH.shape)
    truth, dark = TRUTH[..., np.arange(1500) % 24] * noise, np.s_[..., 500:900]
    observed = np.where(np.isnan(OBSERVED), np.nan, truth)
    observed[dark] = np.nan
    long, summary = in_blocks(observed, tmp_path, "3MB", seed=seed)
    piece = netmend.fill(observed, seed=seed)
    blocks = [tensor_of(long, truth.shape, name) for name in ("value", "lower", "upper")]
    for values, lower, upper in (blocks, (piece.values, piece.lower, piece.upper)):
        assert np.abs(values - truth)[dark].sum() < 0.06 * truth[dark].sum()
        assert ((lower <= truth) & (upper >= truth))[dark].mean() > 0.8
    assert summary.accuracy.expected.l1 == pytest.approx(piece.summary.accuracy.expected.l1, 0.1)


def test_counts_that_need_every_slot_to_learn_from_lose_nothing_in_blocks(tmp_path):
    rng, hours = np.random.default_rng(3), np.arange(1500)
    days = rng.gamma(1, 1, (12, 12, 24))[..., hours % 24]
    truth = rng.poisson(30 * days).astype(np.float32)
    observed = np.where(rng.random(truth.shape) < 0.15, truth, np.float32("nan"))
    netmend.fill(observed, out=tmp_path / "out", memory="9MB", period=24)
    blocks = tensor_of(pl.read_parquet(tmp_path / "out"), truth.shape)
    piece = netmend.fill(observed, period=24).values
    assert len(list((tmp_path / "out").iterdir())) > 3
    assert np.abs(blocks - truth).sum() < 1.02 * np.abs(piece - truth).sum()


def test_a_negative_value_in_any_block_frees_the_bounds(tmp_path):
    observed = OBSERVED.copy()
    observed[0, 0, :30] *= -1
    blocks, _ = in_blocks(observed, tmp_path)
    assert blocks.filter(status="filled")["value"].min() < 0


def test_sums_of_binned_rows_with_absent_ones_as_zero(tmp_path):
    source = saved(TABLE, tmp_path / "in.parquet")
    options = {"step": "2h", "repeats": "max", "absent": "zero", "sum_by": "origin"}
    assert_like_one_piece(source, tmp_path, **options)


def test_staggered_polls_and_copied_rows(tmp_path):
    lag = pl.duration(minutes=pl.col("origin").str.slice(1).cast(int))
    table = pl.concat([TABLE, TABLE.head(50)]).with_columns(pl.col("time") + lag)
    assert_like_one_piece(saved(table, tmp_path / "in.parquet"), tmp_path)


def test_dask_array_with_a_mask_of_downtime(tmp_path):
    down = np.arange(OBSERVED.shape[-1]) % 500 < 30
    array = da.from_array(OBSERVED, chunks=(4, 3, 700))
    _, summary = in_blocks(array, tmp_path)
    assert summary.columns["value"].method.period == 24
    assert_like_one_piece(array, tmp_path, OBSERVED, exclude=down)


def test_xarray_with_time_first_and_slots_left_out(tmp_path):
    times = pd.date_range(START, periods=OBSERVED.shape[-1], freq=STEP)
    coords = {"src": list("abcdef"), "dst": list("abcdef"), "time": times}
    array = xr.DataArray(OBSERVED, coords, name="value").transpose("time", ...)
    array = array.drop_isel(time=[7, 8, 900])
    assert_like_one_piece(array.chunk(time=400), tmp_path, array)


def test_cells_and_arrays_give_the_same_file_in_every_format(tmp_path):
    coords = np.argwhere(~np.isnan(OBSERVED))
    cells = netmend.Cells(coords, OBSERVED[tuple(coords.T)], OBSERVED.shape)
    expected, _ = in_blocks(OBSERVED, tmp_path)
    netmend.fill(cells, out=tmp_path / "folder", memory=TIGHT)
    filled = netmend.fill(cells, out=tmp_path / "out.csv.gz", memory=TIGHT)
    assert_frame_equal(pl.read_parquet(tmp_path / "folder"), expected)
    assert_frame_equal(pl.read_csv(tmp_path / "out.csv.gz", schema=expected.schema), expected)
    assert len(list(tmp_path.iterdir())) == 3
    with pytest.raises(netmend.NetmendError, match="only its summary"):
        filled.to_table()


def test_the_command(tmp_path, capsys):
    source, out = str(saved(TABLE, tmp_path / "in.parquet")), str(tmp_path / "out")
    assert main(["fill", source, "-o", out, "--memory", TIGHT, "--json"]) == 0
    cells = json.loads(capsys.readouterr().out)["columns"]["value"]["cells"]
    assert cells["filled"] == (pl.read_parquet(out)["status"] == "filled").sum() > 0
    page = tmp_path / "report.html"
    assert (
        main(["fill", source, "--percentile", "95", "--report", str(page), "--memory", TIGHT]) == 0
    )
    ranked = pl.read_csv(capsys.readouterr().out.encode())["value"]
    np.testing.assert_allclose(ranked, netmend.fill(TABLE).quantile(0.95)["value"], rtol=0.05)
    assert "blocks" in page.read_text() and "n5" in page.read_text()


def test_the_budget_that_a_refusal_names_is_enough(tmp_path):
    source = saved(TABLE, tmp_path / "in.parquet")
    with pytest.raises(
        netmend.NetmendError, match=r"36 series over 1,500 slots.* needs"
    ) as refusal:
        netmend.fill(source, memory=TIGHT)
    enough = str(refusal.value).split('memory="')[1].partition('"')[0]
    assert netmend.fill(source, memory=enough).values.height == TRUTH.size


ROLES = {"keys": KEYS[1:], "values": "value"}
LATE = pl.int_range(pl.len()) == len(TABLE) - 9


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"max_gap": 1000}, "shorter max_gap="),
        (TABLE, {"memory": "lots"}, "such as 4GB"),
        (TABLE, {"out": "out.npy"}, "name a .parquet"),
        (TABLE, {"sum_by": "site"}, "cannot sum by"),
        (TABLE, {"exclude": "then..now"}, "excluded time"),
        (TABLE.with_columns(pl.col("value").cum_sum()), {}, "cumulative counter"),
        (TABLE.with_columns(lower=1), {"values": "value"}, "has already"),
        (TABLE.with_columns(note=pl.format("{} " + "x" * 99, "value")), ROLES, "entries of column"),
        (TABLE.with_columns(value=(2**60 + LATE.cast(pl.Int64)).cast(str)), {}, r"past 2\^53"),
        (TABLE.with_columns(pl.col("value") / (1 - LATE)), {}, f"line {len(TABLE) - 8} of"),
        (pl.concat([TABLE, TABLE.head(1).with_columns(pl.col("value") * 2)]), {}, "two values"),
    ],
)
def test_what_blocks_cannot_do_is_refused_and_leaves_no_file(tmp_path, table, options, message):
    source = saved(table, tmp_path / "in.parquet")
    options = {"memory": TIGHT} | options | {"out": tmp_path / options.get("out", "out.parquet")}
    with pytest.raises(netmend.NetmendError, match=message):
        netmend.fill(source, **options)
    assert list(tmp_path.iterdir()) == [source]


def test_an_array_too_large_is_refused_before_any_of_it_is_computed(tmp_path):
    huge = da.zeros((1000, 1000, 105_000), chunks=(1000, 1000, 105)).map_blocks(
        lambda chunk: 1 / 0, meta=np.empty((0, 0, 0))
    )
    with pytest.raises(netmend.NetmendError, match=r"needs [\d.]+TB"):
        netmend.fill(huge)
    with pytest.raises(netmend.NetmendError, match=r"1,000,000 series, even .* memory="):
        netmend.fill(huge, out=tmp_path / "out", memory="1GB")
