import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmend import NetmendError
from netmend.sources.prometheus.selector import checked_selector, halves
from netmend.wording import in_command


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
    with in_command():
        with pytest.raises(NetmendError) as raised:
            checked_selector(query)
        assert str(raised.value).endswith(advice)


def test_python_callers_are_given_keywords():
    with pytest.raises(NetmendError, match=r"use query='c', counter=True, sum_by=\['a', 'b'\]$"):
        checked_selector("sum by (a, b) (rate(c[5m]))")


def test_a_name_that_needs_quotes_gets_them():
    assert checked_selector("net.io {a='{',}") == """{a='{',__name__="net.io"}"""
    assert checked_selector("größe") == '{__name__="größe"}'


def test_halves_are_even_and_short_however_many_series_there_are():
    series = [{"job": "snmp", "if.name": f"eth{n}"} for n in range(1000)]
    digits = "".join(rf"\\x{{3{n}}}" for n in range(5))
    assert halves('up{job="snmp"}', series) == [
        f'up{{job="snmp","if.name"{sign}"(?s:.*[{digits}].{{0}})"}}' for sign in ("=~", "!~")
    ]
    assert halves("up", series[:1]) == halves('{a="1" or b="2"}', series) == []
