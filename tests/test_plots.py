"""Plots show the right numbers, keep users' text as text, and cost a job little."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from fitq_core.figures import of_batch
from fitq_core.packing import pack
from fitq_service.plots.drawing import compose, draw
from tests.plotting import fit_to_plot
from tests.samples import long_fit, problem, small_fit

KINDS = sorted(file.stem for file in Path(__file__).with_name("examples").glob("*.json"))
OWN_PLOTS = {"lasso": {"cv", "path"}, "local": {"gcv"}, "gp": {"prior", "posterior"}, "svem": {"selection"}}
SHARED_PLOTS = {"curve", "actual_vs_predicted", "residuals"}
MARKUP = "_<script>$x_{&$\x01温度"

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 10, 60)
Y = np.sin(X) + X / 2 + RNG.normal(0, 0.3, 60)
COLUMNS = {"x": X.tolist(), "y": Y.tolist()}


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def marked(kept, name, label, panel=0):
    """The points of the line or band whose entry in the legend starts so."""
    axes = compose(kept, name).axes[panel]
    (found,) = [each for each in [*axes.lines, *axes.collections] if each.get_label().startswith(label)]
    return (found.get_xydata() if found in axes.lines else found.get_paths()[0].vertices).T


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_draws_its_plots_with_names_as_plain_text(kind):
    result, kept = fit_to_plot({MARKUP: X.tolist(), "y": Y.tolist()}, {"kind": kind})
    assert set(result["plots"]) == SHARED_PLOTS | OWN_PLOTS.get(kind, set())
    for name in {"curve", *OWN_PLOTS.get(kind, ())}:
        written = texts(draw(kept, name, "svg"))
        assert name in ("cv", "gcv") or MARKUP.replace("\x01", " ") in written
        assert not any("mathdefault" in text for text in written)


def test_a_png_finds_a_font_for_letters_that_its_own_lacks():
    # Matplotlib brings STIX, which has these script letters. Two boxes would look alike.
    first, second = "\U0001d49c", "\U0001d49e"
    _, kept = fit_to_plot({first: X.tolist(), "y": Y.tolist()}, {"kind": "ols"})
    _, other = fit_to_plot({second: X.tolist(), "y": Y.tolist()}, {"kind": "ols"})
    assert draw(kept, "curve", "png") != draw(other, "curve", "png")


def test_a_line_and_its_bands_are_the_textbooks():
    _, kept = fit_to_plot(COLUMNS, {"kind": "ols"})
    line = stats.linregress(X, Y)
    grid, mean = marked(kept, "curve", "fit")
    assert (grid[0], grid[-1]) == (X.min(), X.max())
    np.testing.assert_allclose(mean, line.intercept + line.slope * grid)
    residuals = Y - line.intercept - line.slope * X
    np.testing.assert_allclose(marked(kept, "residuals", "60 rows"), [Y - residuals, residuals])
    for band, new_row in (("95% for the mean", 0), ("95% for a new row", 1)):
        x, edge = marked(kept, "curve", band)
        variance = residuals @ residuals / 58 * (new_row + 1 / 60 + (x - X.mean()) ** 2 / (60 * X.var()))
        np.testing.assert_allclose(abs(edge - line.intercept - line.slope * x), stats.t.ppf(0.975, 58) * variance**0.5)


def test_a_wide_lasso_plots_its_real_terms_and_its_own_numbers():
    x = np.random.default_rng(1).standard_normal((80, 50))
    columns = {f"x{j}": column.tolist() for j, column in enumerate(x)} | {"y": (3 * x[70] - 2 * x[5] + Y[:50]).tolist()}
    result, kept = fit_to_plot(columns, {"kind": "lasso"}, include=["path_coefficients"])
    path, summary = result["path"], result["summary"]
    np.testing.assert_array_equal(marked(kept, "cv", "mean"), [path["lambda"], path["cv_error"]])
    for name in ("lambda_min", "lambda_1se"):
        assert marked(kept, "cv", name)[0][0] == summary[name]
    figure = compose(kept, "path")
    assert [text.get_text() for text in figure.legends[0].texts[1:3]] == ["x70", "x5"]
    np.testing.assert_array_equal(figure.axes[0].lines[1].get_ydata(), path["coefficients"][:, 71])
    intercept, *slopes = (row["estimate"] for row in result["coefficients"])
    np.testing.assert_allclose(marked(kept, "actual_vs_predicted", "50 rows")[0], intercept + np.array(slopes) @ x)


def test_effects_hold_the_other_predictors_at_typical_values():
    z, level = np.arange(61.0) * 17 % 61, ["b", "a", "b"] * 20 + ["b"]
    x = np.append(X, 5)
    y = 2 * x + 0.1 * z + 7 * (np.array(level) == "b") + np.sin(z * 9) / 100
    _, kept = fit_to_plot({"x": x.tolist(), "g": level, "z": z.tolist(), "y": y.tolist()}, {"kind": "gp"})
    for panel, truth in enumerate([lambda x: 2 * x + 3 + 7, lambda z: 2 * np.median(x) + 0.1 * z + 7]):
        for label in ("fit", "61 rows"):
            along, height = marked(kept, "effects", label, panel)
            np.testing.assert_allclose(height, truth(along), atol=0.05)


def test_a_binomial_curve_is_the_probability_of_the_event():
    columns = {
        "x": X.tolist(),
        "y": np.where(X + np.random.default_rng(2).logistic(size=60) > 5, "ill", "well").tolist(),
    }
    result, kept = fit_to_plot(columns, {"kind": "lasso", "family": "binomial", "event": "ill"})
    (intercept, slope), (x, chance) = (row["estimate"] for row in result["coefficients"]), marked(kept, "curve", "fit")
    np.testing.assert_allclose(chance, stats.logistic.cdf(intercept + slope * x))
    assert compose(kept, "curve").axes[0].get_ylabel() == "P(y = ill)"


def test_a_large_fit_keeps_a_small_even_sample_of_the_rows_used():
    row = np.arange(40_000)
    columns = {"x": row.tolist(), "y": (row % 20).tolist(), "half": (row // 20_000).tolist()}
    _, kept = fit_to_plot(columns, {"kind": "ols"}, where={"half": 1})
    x, y = marked(kept, "curve", "1,000 of 20,000 rows")
    np.testing.assert_array_equal(y, x % 20)
    assert set(np.histogram(x, 10, (20_000, 40_000))[0]) == {100}
    assert np.bincount(y.astype(int), minlength=20).min() > 40  # every 20th row would show one value
    assert sum(map(len, pack(kept["figures"]))) < 20_000


@pytest.mark.parametrize(("last", "tick"), [("2024-12-31", "Jul"), ("9999-12-31", "-")])
def test_dates_show_as_dates(last, tick):
    days = [*(str(np.datetime64("2024-01-01") + 6 * day) for day in range(59)), last]
    _, kept = fit_to_plot({"day": days, "y": Y.tolist()}, {"kind": "ols"})
    ticks = [each.get_text() for each in compose(kept, "curve").axes[0].get_xticklabels()]
    assert any(tick in text[1:] or tick == text for text in ticks), ticks


@pytest.mark.parametrize(
    ("columns", "model"),
    [
        ({"x": [1, 2], "y": [3, 5]}, {"kind": "ols", "cv": None}),
        ({"x": [1] * 60, "y": [2] * 60}, {"kind": "lasso"}),
        ({"g": ["a", "b"] * 30, "y": Y.tolist()}, {"kind": "lasso", "lambdas": [1, 0]}),
        ({"x" * 500: (X * 1e-30).tolist(), "y": (Y * 1e30).tolist()}, {"kind": "lasso", "lambdas": [1e30]}),
    ],
)
def test_degenerate_fits_still_draw(columns, model):
    result, kept = fit_to_plot(columns, model)
    assert all(texts(draw(kept, name, "svg")) for name in result["plots"])


@pytest.mark.parametrize("seed", range(5))
def test_histograms_count_every_repetition_that_has_a_value(seed):
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal(int(rng.integers(5, 500)))
    values = {
        "plain": normal,
        "skewed": np.exp(9 * normal),
        "whole": np.round(normal * 10**seed),
        "huge": normal * 1e99,
    }
    values = {name: np.append(each, np.nan) for name, each in values.items()}
    statistics = {name: dict.fromkeys(("lower", "median", "upper"), 1.0) for name in values}
    result = {"repetitions": normal.size + 1, "failed": 1, "statistics": statistics, "coefficients": []}
    kept = of_batch(values | {"rounding": 1 + normal * 1e-16}, result).data()
    assert {name: each["counts"].sum() for name, each in kept["histograms"].items()} == dict.fromkeys(
        values, normal.size
    )


def test_plots_are_served_from_the_job_alone_and_not_by_the_api_process(api, service):
    dataset = api.upload(json.dumps({"columns": COLUMNS}), "application/json")
    request = small_fit(data={"dataset": dataset["id"]})
    fit, batch = api.run(request), api.run(request | {"task": "monte_carlo", "repetitions": 9, "vary": {"by": "noise"}})
    api.delete(f"/v1/datasets/{dataset['id']}")
    png = api.get(f"/v1/jobs/{fit['id']}/plots/curve.png")
    assert (png.headers["Content-Type"], png.content[:4]) == ("image/png", b"\x89PNG")
    for name, title in (("histograms", "9 repetitions"), ("coefficients", "Coefficients over 9 repetitions")):
        svg = api.get(f"/v1/jobs/{batch['id']}/plots/{name}.svg")
        assert svg.headers["Content-Type"] == "image/svg+xml"
        assert title in texts(svg.content)
    (server,) = service.descendants(" api ")
    assert not any("matplotlib" in each.path for each in server.memory_maps())
    assert (
        'did you mean "curve"' in problem(api.get(f"/v1/jobs/{fit['id']}/plots/curv.svg"), 404, "not_found")["detail"]
    )


def test_an_unfinished_job_has_no_plots(api):
    job = api.submit(long_fit(api))
    reply = api.get(f"/v1/jobs/{job['id']}/plots/cv.svg")
    api.delete(f"/v1/jobs/{job['id']}")
    assert "wait until" in problem(reply, 409, "not_a_fit")["detail"]
