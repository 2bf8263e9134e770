"""The columns that name a table's series."""

from collections.abc import Container

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.options import Reading, listed
from netmend.sources.column_names import KEY, VALUE, is_named, pairs_first

# No table has more keys, and trying each of a wide table's columns would take quadratic time.
MOST_KEYS = 32


def find_keys(
    table: pl.DataFrame,
    time: str,
    free: list[str],
    numeric: Container[str],
    values_given: bool,
    reading: Reading,
) -> list[str]:
    """Columns named like keys, and whichever others are needed to tell rows apart."""
    named = [name for name in free if is_named(KEY, name) and table[name].dtype != pl.Null]
    if len(named) > MOST_KEYS:
        named = [name for name in named if name not in numeric]
    named = [n for n in named[:MOST_KEYS] if not (n in numeric and _is_series(table, time, n))]
    text = [name for name in free if name not in numeric and name not in named][:MOST_KEYS]
    keys = named + text
    plain = [name for name in free if name in numeric and name not in keys]
    unsure = [name for name in plain if not is_named(VALUE, name)][:MOST_KEYS]
    table = table.select(time, *keys, *unsure)
    sample = some_times(table, time) if unsure or text else table
    if unsure and repeats(sample, [time, *keys]) > 0.4:
        one_value = values_given or len(plain) > len(unsure)
        keys += _numeric_keys(sample, [time, *keys], unsure, one_value, reading)
    head = sample.head(4000)
    for name in reversed(text):
        rest = [key for key in keys if key != name]
        # Mostly the first rows settle it.
        plainly = repeats(head, [time, *rest]) > repeats(head, [time, *keys]) + 0.4
        if not (plainly or any(_tells_series_apart(t, time, name, rest) for t in (sample, table))):
            keys.remove(name)
    return pairs_first(keys)


def _is_series(table: pl.DataFrame, time: str, name: str) -> bool:
    """A wide table's column that happens to be called `link`, or `TO` for Toronto."""
    head = table.select(time, name).head(1000)
    fractions = head[name].cast(pl.String).str.contains(r"[.,]\d*[1-9]").any()
    return fractions and 2 * head[name].n_unique() > len(head) > 8 and not repeats(head, [time])


def some_times(table: pl.DataFrame, time: str) -> pl.DataFrame:
    """Of a large table, all the rows of some of its times."""
    if len(table) < 200_000:
        return table
    sample = table.filter(pl.col(time).hash() % (len(table) // 100_000) == 0)
    return sample if sample[time].n_unique() > 3 else table


def repeats(table: pl.DataFrame, names: list[str]) -> float:
    """The share of rows that repeat an earlier row in these columns."""
    return 1 - table.select(names).n_unique() / len(table)


def _numeric_keys(
    table: pl.DataFrame, known: list[str], unsure: list[str], has_value: bool, reading: Reading
) -> list[str]:
    """Numbered nodes: the columns of few values that, taken together, leave no row repeated."""
    few = [name for name in unsure if 2 * table[name].n_unique() <= len(table)]
    if few and (has_value or len(few) < len(unsure)) and repeats(table, known + few) < 0.01:
        needed = [n for n in few if repeats(table, known + [m for m in few if m != n]) >= 0.01]
        if repeats(table, known + needed) < 0.01:
            return needed
    if reading.repeats is not None or repeats(table, known + unsure) > 0.4:
        return []
    raise NetmendError(
        f"rows repeat the same {listed(known)}, and it is unclear which of {listed(unsure)} name "
        "the series; say so with --keys and --values, or combine the rows with --repeats"
    )


def _tells_series_apart(table: pl.DataFrame, time: str, name: str, rest: list[str]) -> bool:
    """False for a unit, a series' description or a remark on a row."""
    series = table.select(rest).n_unique() if rest else 1
    split = table.select(*rest, name).n_unique()
    if split == series:
        # A grouping, such as each host's site, stays a key that sums can be taken by.
        return 1 < table[name].n_unique() < series
    if repeats(table, [time, *rest]) > repeats(table, [time, *rest, name]) + 0.01:
        return True
    # Where every row has its own stamp, no clash shows; a key then recurs and is never blank.
    staggered = repeats(table, [time]) < 0.3 and not table[name].null_count()
    changes = (table.select(pl.col(name).sort_by(*rest, time).rle_id().max()).item() or 0) + 1
    return staggered and 3 * split <= len(table) and 2 * changes > len(table)
