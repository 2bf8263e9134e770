import numpy as np
import pytest
from matplotlib.image import imread

from benchmarks.papers import expectile, expectile_methods, poisson, sgd, study


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    arguments = ["--quick", "--folder", str(tmp_path_factory.mktemp("figures"))]
    return expectile.main(arguments), poisson.main(arguments)


def test_every_figure_is_drawn(studies):
    assert [len(list(own.folder.glob("*.png"))) for own in studies] == [8, 3]
    for path in (path for own in studies for path in own.folder.glob("*.png")):
        pixels = imread(path)[..., :3]
        # Axes and labels are grey, so colour is data.
        assert (np.ptp(pixels, axis=-1) > 0.2).mean() > 0.002, path.name


def numbers(studies, name):
    """A printed table, as each row's numbers under its label."""
    lines = (studies[0].tables | studies[1].tables)[name].replace(",", "").splitlines()[2:]
    rows = [line.strip("| ").split(" | ") for line in lines]
    return {label: np.array(cells, float) for label, *cells in rows}


def test_a_printed_error_is_that_of_the_hidden_cells(studies):
    sample = expectile_methods.Sample("GÉANT", 10, quick=True)
    truth, slots = sample.truth, np.arange(sample.truth.shape[-1])
    lines = np.apply_along_axis(
        lambda x: np.interp(slots, slots[x == x], x[x == x]), -1, sample.observed
    )
    top = np.isnan(sample.observed) & (truth > np.nanquantile(truth, 0.9))
    error = np.linalg.norm((lines - truth)[top]) / np.linalg.norm(truth[top])
    assert numbers(studies, "sampling")["interpolation"][0] == pytest.approx(error, rel=0.01)


def test_the_expectile_findings_hold_on_simulated_data(studies):
    headline, ridge = numbers(studies, "headline"), numbers(studies, "ridge")
    assert headline["netmend decompose w = 0.9"][0] < 0.5 * headline["ETC w = 0.9"][0]
    assert all(0.95 < raw < 1.05 for _, raw in headline.values())
    assert (ridge["ETC w = 0.9 ridge 0"] > 2 * ridge["ETC w = 0.9"]).all()
    weights = numbers(studies, "weights")
    top, bottom = np.array([weights[f"ETC w = {w}"][:2] for w in (0.1, 0.25, 0.5, 0.75)]).T
    assert (np.diff(top) < 0).all() and (np.diff(bottom) > 0).all()
    top_bias, bottom_bias = numbers(studies, "bias")["ETC w = 0.9"][:2]
    assert top_bias < 1 < bottom_bias


@pytest.mark.parametrize("name", ["synthetic-relative", "synthetic-subspace", "solar"])
def test_the_poisson_findings_hold_on_simulated_data(studies, name):
    errors = numbers(studies, name)
    assert (errors["batch second-order"] < 0.5 * errors["batch multiplicative"]).all()
    assert (errors["netmend Stream CP"] < errors["Algorithm 1"]).all()
    assert (errors["Algorithm 1"] < 0.5).all()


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
