import json
import subprocess
import sys

import numpy as np
import pytest
from samples import traffic

import netmend
from netmend import NetmendError


def gappy(shape, dtype=float):
    rng = np.random.default_rng(1)
    data = rng.uniform(50, 60, shape).astype(dtype)
    data[rng.random(shape) < 0.2] = np.nan
    return data


@pytest.mark.parametrize("shape", [(3, 40), (3, 4, 40), (2, 3, 2, 30)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_measured_cells_are_untouched_and_the_rest_filled(shape, dtype):
    data = gappy(shape, dtype)
    before, seen = data.copy(), ~np.isnan(data)
    filled = netmend.fill(data)
    np.testing.assert_array_equal(data, before)
    for part in (filled.values, filled.lower, filled.upper):
        assert (part.shape, part.dtype) == (shape, dtype)
        assert np.isfinite(part).all()
        np.testing.assert_array_equal(part[seen], data[seen])
    np.testing.assert_array_equal(
        (filled.status == "measured") | (filled.status == "suspect"), seen
    )
    assert filled.quantile(0.95).value.shape == shape[:-1]
    np.testing.assert_allclose(filled.quantile(0.5).measured, np.nanmedian(data, -1), rtol=0.02)
    assert len(filled.to_table()) == data.size


def test_masked_arrays_and_cells_equal_nan():
    data = gappy((3, 4, 40))
    seen, expected = ~np.isnan(data), netmend.fill(data).values
    masked = netmend.fill(np.ma.masked_array(np.nan_to_num(data, nan=1e9), ~seen)).values
    assert np.ma.isMaskedArray(masked)
    np.testing.assert_array_equal(masked, expected)
    cells = netmend.Cells(np.argwhere(seen), data[seen], data.shape)
    np.testing.assert_array_equal(netmend.fill(cells).values, expected)


def test_integers_become_floats_unless_floats_would_lose_digits():
    small = np.ma.masked_equal([[5, 6, 0, 7, 5]], 0)
    assert netmend.fill(small).values.dtype == np.float64
    big = small + 2**60
    values = netmend.fill(big).values
    assert values.dtype == np.int64
    assert values[0, [0, 1, 3]].tolist() == [2**60 + 5, 2**60 + 6, 2**60 + 7]


def test_max_gap_and_exclude_leave_cells_inactive():
    data = traffic()
    assert np.argwhere(netmend.fill(data, max_gap=1).status == "inactive").tolist() == [
        [1, 20],
        [1, 21],
    ]
    for exclude in [(21, 31), [(21, 31)], "21..31", (np.arange(48) > 20) & (np.arange(48) < 31)]:
        filled = netmend.fill(data, exclude=exclude)
        assert np.argwhere(np.isnan(filled.values)).tolist() == [[1, 21], [2, 30]]


def test_the_summary_counts_cells_and_is_plain_json():
    summary = netmend.fill(traffic()).summary
    assert summary.cells["filled"] == 4
    assert json.loads(json.dumps(summary.to_dict(), allow_nan=False))["series"] == 3
    assert "4 filled" in str(summary)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expectile": 1}, "expectile"),
        ({"period": 0}, "period"),
        ({"period": 2.5}, "period"),
        ({"max_gap": "2h"}, "no timestamps"),
        ({"exclude": np.ones(5, bool)}, "does not fit"),
        ({"exclude": [(9, 3)]}, "end after"),
        ({"sum_by": "planet"}, "planet"),
        ({"colour": 1}, "unknown option"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(NetmendError, match=message):
        netmend.fill(traffic(), **options)


def test_an_array_loads_no_table_library():
    code = (
        "import sys, numpy, netmend; netmend.fill([[1, None, 3, 2.0]]).summary;"
        "netmend.decompose(numpy.ones((3, 4))); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "pandas", "xarray"} & set(loaded)
