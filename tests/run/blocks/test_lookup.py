import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmend.parsing.columns import encode
from netmend.run.blocks.lookup import UNKNOWN, Lookup

ROWS = st.lists(st.tuples(st.sampled_from(["a", "b", "", None]), *[st.integers(0, 60)] * 2))
SCHEMA = {"site": pl.String, "host": pl.Int64, "port": pl.Int64}


@given(ROWS.filter(len), ROWS, st.booleans())
def test_a_lookup_agrees_with_a_dictionary(known, others, sparse):
    known = list(dict.fromkeys(known + [("c", n, n) for n in range(40 * sparse)]))
    numbers = {row: 3 * place for place, row in enumerate(known)}
    table, asked = (pl.DataFrame(own, SCHEMA, orient="row") for own in (known, others + known))
    found = Lookup(table, table.columns, np.array(list(numbers.values())))(asked)
    assert found.tolist() == [numbers.get(row, UNKNOWN) for row in others + known]


@pytest.mark.parametrize("kinds", [5, 3000, 100_000])
@pytest.mark.parametrize("run", [1, 50])
@pytest.mark.parametrize("dtype", [pl.String, pl.Int64, pl.Categorical])
def test_long_columns_are_encoded_whole(kinds, run, dtype):
    numbers = np.random.default_rng(0).zipf(1.2, 30_000 // run).repeat(run) % kinds
    column = pl.Series("key", numbers).scatter([7, 29_000], None).cast(pl.String).cast(dtype)
    values, codes = encode(column)
    assert values.equals(column.unique().sort(nulls_last=True), check_names=True)
    assert values.gather(codes).equals(column)
