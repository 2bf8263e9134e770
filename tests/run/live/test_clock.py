"""Which slot a time belongs to."""

import logging
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from streams import START, counts, named

from netmend import Stream


def test_slots_with_no_time_are_numbered_from_zero():
    stream = Stream.from_history(np.ones((2, 50)))
    stream.update([1, 1], time=10)
    stream.update([1, 1], time=53)
    assert (stream.counts.late, stream.counts.skipped, stream.time) == (2, 3, 53)


def test_late_slots_and_repeated_rows_are_counted_and_change_nothing(caplog):
    clean, messy = Stream(), Stream()
    for t, slot in enumerate(counts(20)):
        rows = pd.Series(named(slot))
        expected = clean.update(rows, t).values
        assert messy.update(pd.concat([rows.iloc[:1], rows.iloc[:1] * 9, rows]), t).values.equals(
            expected
        )
        with caplog.at_level(logging.WARNING):
            assert (
                messy.update(rows.iloc[:1] * 2, t - t % 2).values[rows.index[0]] == 2 * rows.iloc[0]
            )
    assert (messy.counts.late, messy.counts.repeated, messy.counts.slots) == (20, 40, 20)
    assert "closed" in caplog.text


@pytest.mark.parametrize("every", [None, "1min"])
def test_times_may_jitter_skip_and_be_spelled_in_any_way(every):
    stream, rng = Stream(every=every), np.random.default_rng(0)
    spellings = [lambda t: t, datetime.isoformat, datetime.timestamp, pd.Timestamp]
    for minute in [*range(20), *range(25, 200)]:
        time = START.replace(tzinfo=UTC) + timedelta(minutes=minute, seconds=rng.uniform(-2, 2))
        stream.update({"a": 1.0}, spellings[minute % 4](time))
    assert (stream.counts.skipped, stream.counts.late) == (5, 0)
