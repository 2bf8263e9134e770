import numpy as np
import pytest

from netmend.parsing.options import Reading
from netmend.sources.prometheus.client import Client
from netmend.sources.prometheus.samples import Scrapes
from netmend.sources.prometheus.scrapes import is_counter, slot_length


@pytest.mark.parametrize("slots", [20, 40, 300])
@pytest.mark.parametrize("kept", [0.15, 0.5])
def test_lost_scrapes_are_not_taken_for_a_slower_job(slots, kept):
    series, slot = np.nonzero(np.random.default_rng(0).random((5000, slots)) < kept)
    labels = [(("n", str(n)),) for n in range(5000)]
    samples = Scrapes(labels, series, slot * 60_000_000, np.ones(len(slot)))
    assert slot_length(samples.where(slot >= 0), Reading()) == 60_000_000


@pytest.mark.parametrize(
    ("metric", "types", "expected"),
    [
        ("ifHCInOctets", ["counter"], True),
        ("disks_total", ["gauge"], False),
        ("sent_total", [], True),
        ("sent", ["gauge", "counter"], None),
        ("sent", None, None),
    ],
)
def test_the_servers_word_on_a_type_comes_before_the_name(stand_in, metric, types, expected):
    data = {metric: [{"type": kind} for kind in types]} if types else {}
    answer = (404, "") if types is None else (200, {"status": "success", "data": data})
    assert is_counter(Client(stand_in(lambda _: answer).url), metric) is expected
