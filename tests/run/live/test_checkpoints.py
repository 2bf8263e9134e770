"""Saving a stream, and going on from the file."""

from dataclasses import fields

import numpy as np
import pytest
from stored_streams import NEXT, SETTINGS, fill, path_of, started
from streams import counts, every_model, named, parts

from netmend import NetmendError, Stream
from netmend.models.online import relatives
from netmend.run.live.checkpoint import CLOCK_KEYS, COUNT_KEYS
from netmend.run.live.clock import SlotClock
from netmend.run.live.core import StreamCounts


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


def test_a_stream_resumes_in_the_middle_of_a_search_for_relatives(tmp_path, monkeypatch):
    monkeypatch.setattr(relatives, "LARGEST_BLOCK", 5)
    monkeypatch.setattr(relatives, "SPLIT_BLOCK", 5)
    monkeypatch.setattr(relatives, "PAIRS_A_SLOT", 40)
    unbroken, resumed = Stream(), Stream()
    for t, slot in enumerate(counts(50)):
        if t in (33, 40):
            resumed.save(tmp_path / "s.npz")
            resumed = Stream.load(tmp_path / "s.npz")
        np.testing.assert_equal(*(parts(s.update(slot)) for s in (unbroken, resumed)))
    assert len(resumed._core.joint.ties.blocks) > 1


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", SETTINGS)
def test_a_stored_checkpoint_goes_on_as_its_stream_did(name, version, tmp_path):
    Stream.load(path_of(name, version)).save(tmp_path / "s.npz")
    stream = Stream.load(tmp_path / "s.npz")
    assert stream.counts == started(name).counts
    found, expected = np.array([fill(stream, name, t) for t in NEXT]), stream.metadata["next"]
    if version == 1 and name.startswith("blend"):
        # The blend has gained estimates, which begin as copies of others.
        np.testing.assert_allclose(found[0, 0], expected[0][0], rtol=0.01)
        np.testing.assert_allclose(found, expected, rtol=0.1)
    else:
        np.testing.assert_allclose(found, expected, rtol=0.01)


@pytest.mark.parametrize(("kind", "keys"), [(SlotClock, CLOCK_KEYS), (StreamCounts, COUNT_KEYS)])
def test_every_field_has_a_key(kind, keys):
    assert set(keys.values()) == {field.name for field in fields(kind)}


def test_a_checkpoint_of_few_series_is_small(tmp_path):
    stream = Stream(every="5min")
    for t, slot in enumerate(np.random.default_rng(0).random((100, 16))):
        stream.update(slot, np.datetime64("2026-03-02T00:00") + 5 * t)
    stream.save(tmp_path / "s.npz")
    assert (tmp_path / "s.npz").stat().st_size < 1_200_000
