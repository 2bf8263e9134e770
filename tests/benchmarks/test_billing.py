from benchmarks import billing


def test_the_benchmark_bills_a_small_simulated_month_closely():
    figures = {
        line.name.strip(): line.value for line in billing.ports("links", False, 1, quick=True)
    }
    assert figures["worst error of a volume, %"] < 0.1
    assert figures["ours over the better of those"] < 1
    assert figures["share of ports whose bounds hold the truth"] >= 0.8
