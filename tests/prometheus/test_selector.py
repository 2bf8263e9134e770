import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmend import NetmendError
from netmend.sources.prometheus.selector import checked_selector


@pytest.mark.parametrize(
    "query", ["up", "job:a:rate5m", "up {a='}', b=~`\\d+\"`,}", '{"a.b", c!="sum(x)"}']
)
def test_selectors_pass(query):
    assert checked_selector(f" {query}\n") == query


@given(st.text())
def test_any_label_may_be_matched(label):
    query = f"up{{a={json.dumps(label)}}}"
    assert checked_selector(query) == query


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ('rate(c{a="x)"}[5m]) * 8', """use --query 'c{a="x)"}' --counter"""),
        ("sum(increase(c[1h])) BY (a, b)", "use --query c --counter --sum-by a,b"),
        ("sum by(a)(g)", "use --query g --sum-by a"),
        ("sum(g)", "use --query g --sum-by ''"),
        ("sum without (a) (g)", "use --query g --sum-by LABELS_TO_KEEP"),
        ("g offset 5m", "use --query g"),
        ("g[5m]", "use --query g"),
        ("g > 1e3", "use --query g"),
        ("a / on(x) group_left orders", "use --query a, and in another run --query orders"),
        ('g{a="x}', "no partner"),
        ("1 + 1", "give a metric's name, with any matchers"),
    ],
)
def test_other_expressions_are_refused_with_what_to_use(query, advice):
    with pytest.raises(NetmendError) as raised:
        checked_selector(query)
    assert str(raised.value).endswith(advice)
