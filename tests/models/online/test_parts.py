"""The blend's parts against plain NumPy and finite differences."""

import numpy as np
from numpy.testing import assert_allclose

from netmend.models.online import gate
from netmend.models.online import memory as mem
from netmend.models.online.groups import groups_of, pool_innovations
from netmend.models.online.low_rank import OnlineLowRank


def test_a_cell_left_out_gives_the_coefficients_of_a_slot_without_it():
    rng = np.random.default_rng(0)
    memory = rng.uniform(0.5, 1.5, (20, mem.COLUMNS))
    rows, values = np.arange(20), rng.normal(1, 1, 20)
    without = OnlineLowRank(100).observe(memory, rows, values)
    for row in (0, 7):
        common = OnlineLowRank(100)
        common.observe(memory, np.delete(rows, row), np.delete(values, row))
        assert_allclose(without[row], common.coefficients, atol=1e-10)


def test_a_series_hears_every_other_in_its_groups_but_never_itself():
    coords = np.indices((6, 5)).reshape(2, -1).T
    rows = np.arange(0, 30, 2)
    innovations = np.random.default_rng(0).normal(size=len(rows))
    peers = pool_innovations(groups_of(coords), rows, innovations, np.zeros((30, 2)))
    for series, own in enumerate(coords):
        same, beside = coords[rows] == own, (coords[rows] // 4 == own // 4).all(axis=1)
        for group, members in enumerate([True, same[:, 0], same[:, 1], beside]):
            others = members & (rows != series)
            assert_allclose(
                peers[series, group], [innovations[others].sum(), others.sum()], atol=1e-5
            )


def test_the_gate_descends_the_squared_error_of_its_answer():
    rng = np.random.default_rng(0)
    example = rng.normal(size=(1, gate.IMPORTANCE + 1)).astype(np.float32)
    example[0, gate.IMPORTANCE] = example[0, gate.FRESHNESS] = 1
    logits = rng.normal(size=(1, gate.OUTPUTS)).astype(np.float32)
    # Within the reach of the squared part of the loss.
    example[0, gate.TRUTH] = gate._answers(example, np.exp(logits), 1.0)[0, 0] + 1

    def loss(at):
        return (gate._answers(example, np.exp(at), 1.0)[0, 0] - example[0, gate.TRUTH]) ** 2 / 2

    nudges = 0.01 * np.eye(gate.OUTPUTS, dtype=np.float32)[:-2]
    expected = [(loss(logits + nudge) - loss(logits - nudge)) / 0.02 for nudge in nudges]
    assert_allclose(gate._slopes(example, np.exp(logits), 1.0, 0.05)[0, :-2], expected, atol=1e-3)
