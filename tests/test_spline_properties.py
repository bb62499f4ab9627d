"""The one-pass spline against the dense formula, and what must hold whatever the data."""

import numpy as np
import pytest

from fitq_core.table import table_of_numbers
from fitq_schemas.problems import Refusal
from tests.dense_spline import DenseFit
from tests.fitting import estimates, fit_table, warning_codes
from tests.spline_fitting import fit_and_predict

SHAPES = {
    "random": lambda rng, n: rng.normal(size=n),
    "tied": lambda rng, n: rng.integers(0, 14, n).astype(float),
    "clustered": lambda rng, n: 30 * rng.integers(0, 3, n) + rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 1.5, n),
    "outlier": lambda rng, n: np.insert(rng.random(n - 1), rng.integers(n), -300),
}


def simulate(shape, smooths, seed, n=150):
    rng = np.random.default_rng(seed)
    xs, z, w = [SHAPES[shape](rng, n) for _ in range(smooths)], rng.normal(3, 2, n), rng.exponential(size=n) + 0.05
    signal = sum(np.sin(7 * np.sort(x).searchsorted(x) / n) for x in xs)
    return xs, z, signal + z + rng.normal(0, 0.4, n) / w**0.5, w


def listed(xs, **others):
    return {name: values.tolist() for name, values in ({f"x{j}": x for j, x in enumerate(xs)} | others).items()}


def fit(xs, z, y, w, smooth=None, new=None, **model):
    smooths = [{"column": f"x{j}"} | (smooth or {}) for j in range(len(xs))]
    table = listed(xs, z=z, y=y, w=w)
    return fit_and_predict(table, {"smooths": smooths} | model, new or table, weights="w")


def of_smooths(result, field):
    return [smooth[field] for smooth in result["smooths"]]


def assert_close(found, expected, tolerance):
    assert found == pytest.approx(expected, abs=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("smooth", [{}, {"basis": "cs"}, {"knots": "random", "k": 6}], ids=["cr", "cs", "random"])
@pytest.mark.parametrize("smooths", [1, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_fit_is_the_dense_formulas(shape, smooths, smooth):
    xs, z, y, w = simulate(shape, smooths, seed=smooths)
    new_xs, new_z = [np.append(x[:20], [x.min() - 5, x.max() + 5, x.mean()]) for x in xs], z[:23]
    result = fit(xs, z, y, w, smooth | {"sp": 0.7}, listed(new_xs, z=new_z))
    dense = DenseFit(xs, [z], y, w, of_smooths(result, "knots"), smooth.get("basis") == "cs")
    expected, rows = dense.at([0.7] * smooths), dense.design(new_xs, [new_z])
    for name in ("edf", "mse", "gcv"):
        assert result["summary"][name] == pytest.approx(expected[name], rel=1e-8)
    assert_close(result["predictions"]["mean"], rows @ expected["beta"], 1e-7)
    assert result["predictions"]["std_error"] == pytest.approx(np.linalg.norm(rows @ expected["spread"], axis=1))
    assert_close([row["estimate"] for row in result["coefficients"]], expected["beta"][:2], 1e-8)
    errors = np.linalg.norm(expected["spread"][:2], axis=1)
    assert [row["std_error"] for row in result["coefficients"]] == pytest.approx(errors)


def test_levels_among_numbers_fit_as_their_indicators_do():
    xs, z, y, w = simulate("random", 2, seed=6)
    rng = np.random.default_rng(6)
    g, h, v = rng.integers(0, 9, y.size), rng.integers(0, 3, y.size), rng.normal(size=y.size)
    table, smooths = (
        listed(xs, g=g, z=z, h=h, v=v, y=y + g % 3 - h, w=w),
        [{"column": f"x{j}", "sp": 2} for j in (0, 1)],
    )
    result = fit_and_predict(table, {"smooths": smooths}, table, weights="w", categorical=["g", "h"])
    linear = [*(g == level for level in range(1, 9)), z, h == 1, h == 2, v]
    dense = DenseFit(xs, linear, np.array(table["y"]), w, of_smooths(result, "knots"))
    expected = dense.at([2, 2])
    assert result["summary"]["mse"] == pytest.approx(expected["mse"], rel=1e-9)
    assert_close([row["estimate"] for row in result["coefficients"]], expected["beta"][:13], 1e-9)
    assert_close(result["predictions"]["mean"], dense.x @ expected["beta"], 1e-9)
    assert_close(result["predictions"]["std_error"], np.linalg.norm(dense.x @ expected["spread"], axis=1), 1e-9)


@pytest.mark.parametrize("weight", [0.1, 0.3])
def test_sums_of_millions_of_tied_rows_still_show_which_terms_are_dependent(weight):
    rng, n = np.random.default_rng(0), 2_000_000
    x, g = rng.choice([0, 1.1, 2.2], n, p=[0.05, 0.9, 0.05]), rng.choice(4, n, p=[0.1, 0.3, 0.3, 0.3])
    table = table_of_numbers(list("xzghwy"), np.array([x, 2 * x, g, g > 0, np.full(n, weight), x**2 + rng.random(n)]))
    model = {"kind": "spline", "smooths": [{"column": "x", "sp": 0}]}
    result = fit_table(table, model, weights="w", categorical=["g", "h"])
    assert [term[0] for term, estimate in estimates(result).items() if estimate is None] == ["z", "h"]
    assert result["summary"]["edf"] == 6


@pytest.mark.parametrize("shape", ["random", "outlier"])
def test_a_large_basis_is_the_dense_formulas(shape):
    xs, z, y, w = simulate(shape, 1, seed=7, n=400)
    result = fit(xs, z, y, w, {"k": 60})
    dense = DenseFit(xs, [z], y, w, of_smooths(result, "knots"))
    expected = dense.at(of_smooths(result, "sp"))
    assert result["summary"]["edf"] == pytest.approx(expected["edf"], rel=1e-7)
    assert_close(result["predictions"]["mean"], dense.x @ expected["beta"], 1e-7)


def test_parts_that_cancel_at_a_far_row_are_refused_or_add_up_to_the_fit():
    smooths, outcomes = [{"column": "x0", "sp": 1e-300}, {"column": "x1", "k": 3}, {"column": "x2"}], set()
    for seed in range(30):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=100)
        table = listed([np.append(rng.random(99), 1e12) for _ in range(3)], y=y)
        try:
            result = fit_and_predict(table, {"smooths": smooths, "criterion": "reml"}, table)
        except Refusal as refusal:
            outcomes.add(refusal.code)
        else:
            outcomes.add("fitted")
            assert np.mean((y - result["predictions"]["mean"]) ** 2) == pytest.approx(
                result["summary"]["mse"], rel=1e-5
            )
    assert outcomes == {"fitted", "ill_conditioned"}


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
@pytest.mark.parametrize("seed", range(8))
def test_one_smooths_optimum_is_global(seed, criterion):
    rng = np.random.default_rng(seed)
    x, z, w = rng.random(80), rng.normal(size=80), np.ones(80)
    # A weak, quick wave gives the criterion several minima.
    y = 0.55 * np.sin(25 * x) + rng.normal(size=80)
    result = fit([x], z, y, w, {"k": 20}, criterion=criterion)
    dense = DenseFit([x], [z], y, w, of_smooths(result, "knots"))
    best = min(dense.at([sp])[criterion] for sp in np.logspace(-4, 10, 60))
    assert dense.at(of_smooths(result, "sp"))[criterion] <= best + 1e-7


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
@pytest.mark.parametrize("basis", ["cr", "cs"])
@pytest.mark.parametrize("shape", SHAPES)
def test_no_nearby_sp_is_better_for_several_smooths(shape, basis, criterion):
    xs, z, y, w = simulate(shape, 2, seed=5)
    xs.append(np.random.default_rng(0).random(y.size))
    result = fit(xs, z, y, w, {"basis": basis}, criterion=criterion, gamma=1.2)
    dense, sps = DenseFit(xs, [z], y, w, of_smooths(result, "knots"), basis == "cs"), of_smooths(result, "sp")
    nearby = [dense.at(sps * np.exp(step), 1.2)[criterion] for step in 0.05 * np.vstack([np.eye(3), -np.eye(3)])]
    assert dense.at(sps, 1.2)[criterion] <= min(nearby) + 1e-7
    assert "not_converged" not in warning_codes(result)


@pytest.mark.parametrize("smooths", [1, 2])
@pytest.mark.parametrize("basis", ["cr", "cs"])
@pytest.mark.parametrize(
    ("x_unit", "x_zero", "y_unit", "y_zero", "w_unit"),
    [(1e-40, 0, 1e50, 0, 1e30), (1e50, 0, 1e-50, 0, 1e-30), (60, 1.7e9, 1, 1e8, 1), (-1, 0, -1, 0, 7)],
)
def test_other_units_give_the_same_fit(x_unit, x_zero, y_unit, y_zero, w_unit, basis, smooths):
    xs, z, y, w = simulate("tied", smooths, seed=2)
    plain = fit(xs, z, y, w, {"basis": basis})
    moved = fit(
        [x * x_unit + x_zero for x in xs], z * x_unit + x_zero, y * y_unit + y_zero, w * w_unit, {"basis": basis}
    )
    assert_close((np.array(moved["predictions"]["mean"]) - y_zero) / y_unit, plain["predictions"]["mean"], 1e-6)
    assert_close(np.array(moved["predictions"]["std_error"]) / abs(y_unit), plain["predictions"]["std_error"], 1e-5)
    assert np.array(of_smooths(moved, "sp")) / w_unit == pytest.approx(of_smooths(plain, "sp"), rel=1e-4)


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
def test_a_steep_line_does_not_drown_a_faint_curve(criterion):
    xs, z, y, w = simulate("random", 1, seed=3)
    plain, steep = (fit(xs, z, y + slope * xs[0], w, criterion=criterion)["summary"] for slope in (0, 1e8))
    assert steep["edf"] == pytest.approx(plain["edf"], abs=1e-4)
    assert steep["sigma"] == pytest.approx(plain["sigma"], rel=1e-6)


@pytest.mark.parametrize("side", [1, -1])
def test_one_far_row_leaves_the_rest_of_the_curve_alone(side):
    rng = np.random.default_rng(4)
    x, z, w = rng.random(400), rng.normal(size=400), np.ones(400)
    y = np.sin(6 * x) + rng.normal(0, 0.1, 400)
    near, far = (fit([np.append(x[:-1], side * gap)], z, y, w)["predictions"]["mean"] for gap in (1e4, 1e9))
    assert_close(far, near, 1e-3)
    assert np.abs(far - np.sin(6 * x))[:-1].max() < 0.1
