import numpy as np
import pytest

from benchmarks.papers import expectile, expectile_methods, poisson, sgd, study


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    arguments = ["--quick", "--folder", str(tmp_path_factory.mktemp("figures"))]
    return expectile.main(arguments), poisson.main(arguments)


def test_every_figure_is_drawn(studies):
    assert [len(list(own.folder.glob("*.png"))) for own in studies] == [8, 3]


def test_the_docs_hold_the_tables_that_are_printed_each_with_interpolation(studies):
    page = (study.ROOT / "docs" / "papers.md").read_text("utf-8")
    tables = studies[0].tables | studies[1].tables
    assert page.count("<!-- table:") == len(tables)
    for name, table in tables.items():
        assert table in study.with_tables(page, {name: table})
        # Interpolation has neither an objective nor a subspace.
        assert "| interpolation |" in table or name in ("sgd-speed", "synthetic-subspace")


def test_reuse_keeps_all_but_netmends_own_results(tmp_path):
    for name, expected in (("Tucker", 1), ("netmend fill", 2)):
        study.Study(True, tmp_path, reuse=False).result(name, lambda: {"run": 1})
        again = study.Study(True, tmp_path, reuse=True).result(name, lambda: {"run": 2})
        assert again == {"run": expected}


def test_pausing_the_papers_algorithm_does_not_change_it():
    sample = expectile_methods.Sample("GÉANT", 30, quick=True)
    _, paused = expectile_methods.etc(sample, 0.9)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(expectile_methods, "CHECKPOINTS", (5,))
        _, unbroken = expectile_methods.etc(sample, 0.9)
    np.testing.assert_allclose(paused["history"], unbroken["history"], rtol=1e-4)


@pytest.mark.parametrize(("w", "value", "weight"), [(None, 9, 1), (0.9, 9, 0.9), (0.9, 0, 0.1)])
def test_an_sgd_step_follows_the_gradient_by_finite_differences(w, value, weight):
    start = np.random.default_rng(0).random((3, 1, 2))

    def objective(factors):
        miss = value - factors.prod(axis=0).sum()
        return 0.5 * weight * miss**2 + 0.5 * 0.3 * np.sum(factors**2)

    nudges = 1e-6 * np.eye(6).reshape(6, 3, 1, 2)
    gradient = np.reshape([objective(start + h) - objective(start - h) for h in nudges], (3, 1, 2))
    moved, _ = sgd.descend(np.full((1, 1, 1), float(value)), start, w, 0.3, 0.1, 1, 0, 0)
    np.testing.assert_allclose(moved, start - 0.1 * gradient / 2e-6, atol=1e-5)


def test_the_subspace_error_ignores_order_and_scale():
    rng = np.random.default_rng(0)
    a, b = rng.random((5, 2)), rng.random((4, 2))
    subspace = np.einsum("ir,jr->ijr", a, b).reshape(20, 2)
    counts = poisson.Counts(None, None, 2, subspace)
    assert poisson.subspace_error(counts, [3 * a[:, ::-1], b[:, ::-1]]) < 1e-9
    assert poisson.subspace_error(counts, [rng.random((5, 2)), b]) > 0.05
