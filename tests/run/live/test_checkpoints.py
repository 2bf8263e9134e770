"""Saving a stream, and going on from the file."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from streams import counts, every_model, named, parts

from netmend import NetmendError, Poisson, Stream


@every_model
@pytest.mark.parametrize("form", [np.asarray, named])
def test_a_resumed_stream_equals_an_unbroken_one(settings, form, tmp_path):
    unbroken, resumed = Stream(**settings), Stream(**settings)
    for t, slot in enumerate(counts()):
        if t % 17 == 0:
            resumed.metadata["at"] = t
            resumed.save(tmp_path / "s.npz")
            resumed = Stream.load(tmp_path / "s.npz")
            assert resumed.metadata == {"at": t}
        np.testing.assert_equal(*(parts(s.update(form(slot))) for s in (unbroken, resumed)))
    assert resumed.counts == unbroken.counts


@pytest.mark.parametrize("damage", ["cut", "flip", "empty"])
def test_a_damaged_checkpoint_is_refused_and_left_alone(damage, tmp_path):
    path = tmp_path / "s.npz"
    Stream.from_history(counts().T).save(path)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    data = {"cut": data[:5000], "flip": data, "empty": b""}[damage]
    path.write_bytes(data)
    with pytest.raises(NetmendError, match="damaged"):
        Stream.load(path)
    assert path.read_bytes() == data


@pytest.mark.parametrize("model", ["blend", "cp"])
def test_a_checkpoint_of_format_1_goes_on_as_the_stream_would_have(model):
    settings = {"period": 6} if model == "blend" else {"rank": 2, "loss": Poisson()}
    unbroken, pairs = (
        Stream(every="1h", **settings),
        list(product(enumerate("ab"), repeat=2)),
    )
    for t in range(12):
        cells = {(a, b): (i + 2 * j) for (i, a), (j, b) in pairs if (t + i + 2 * j) % 5}
        slot = {pair: 10.0 * (1 + size) + t % 6 for pair, size in cells.items()}
        unbroken.update(slot, np.datetime64("2026-03-02T00") + t)
    stored = Stream.load(Path(__file__).with_name(f"checkpoint-format-1-{model}.npz"))
    assert (stored.metadata, stored.counts) == ({"cursor": 12}, unbroken.counts)
    slot = {("a", "a"): 10.0, ("c", "a"): 5.0}
    assert stored.update(slot).values == pytest.approx(unbroken.update(slot).values, rel=0.01)
