"""Three classic smoothing demos, through the service: splines, local regression, and Gaussian processes.

The data are simulated. Figures go to the folder given, or to ./smoothing-figures.

    fitq up &
    python examples/smoothing.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fitq

SPLINES = {
    "cs, 10 knots at quantiles": {"basis": "cs", "k": 10},
    "cr, 10 random knots": {"k": 10, "knots": "random"},
    "cr, 25 knots at quantiles": {"k": 25},
    "cr, 25 random knots": {"k": 25, "knots": "random"},
}
LOCALS = {"Nadaraya-Watson": 0, "local linear": 1}
SPANS = [percent / 100 for percent in range(1, 100)]
NOISE_SD = 15

GP_X = np.array([-5, -4, -3, -2, -1, 4, 5.0])
GP_Y = np.array([1, 2, 2.2, 2.3, 1.5, 2.5, 2])
GP = {"kind": "gp", "kernel": "squared_exponential", "length_scale": 1, "signal_sd": 1, "mean": 0}


def true_curve(x):
    return 2 + 0.5 * x**3 - np.maximum(x - 3, 0) ** 3 - 2 * np.maximum(x - 5, 0) ** 3


def spline(smooth):
    return {"kind": "spline", "smooths": [{"column": "x", **smooth}]}


def local(degree, span):
    return {"kind": "local", "degree": degree, "kernel": "gaussian", "span": span}


def draw_over_truth(path, title, table, fits):
    grid = np.linspace(table["x"].min(), table["x"].max(), 200)
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel="x", ylabel="y")
    axes.scatter(table["x"], table["y"], s=12, color="darkgrey")
    axes.plot(grid, true_curve(grid), color="black", linewidth=2.5, label="true curve")
    for name, fit in fits.items():
        axes.plot(grid, np.array(fit.predict({"x": grid})["mean"], float), linewidth=1.3, label=name)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=130)


def distance_to_truth(fit, table):
    return np.sqrt(np.mean((fit.predict({"x": table["x"]})["mean"] - true_curve(table["x"])) ** 2))


def spline_demo(client, table, folder):
    print(f"{'Penalised cubic regression splines':<36}   edf      GCV  rms error")
    fits = {name: client.fit(table, "y", spline(smooth), seed=100) for name, smooth in SPLINES.items()}
    for name, fit in fits.items():
        print(f"{name:<36}{fit.summary['edf']:6.2f} {fit.summary['gcv']:8.2f} {distance_to_truth(fit, table):10.2f}")
    draw_over_truth(folder / "splines.png", "Penalised cubic regression splines", table, fits)


def local_demo(client, table, folder):
    print(f"\n{'Local regression':<24}  span   df1   df2      GCV  rms error")
    for name, degree in LOCALS.items():
        chosen = client.fit(table, "y", local(degree, SPANS))
        span, df1, df2, gcv = (chosen.summary[key] for key in ("span", "df1", "df2", "gcv"))
        print(f"{name:<24}{span:6.2f}{df1:6.2f}{df2:6.2f} {gcv:8.2f} {distance_to_truth(chosen, table):10.2f}")
        (folder / f"local-{degree}-gcv.png").write_bytes(chosen.plot("gcv", "png"))
        fits = {f"span {each}": client.fit(table, "y", local(degree, each)) for each in (SPANS[0], SPANS[-1])}
        draw_over_truth(folder / f"local-{degree}.png", name, table, fits | {f"span {span}, by GCV": chosen})


def gp_demo(client, name, noise_sd, rng, folder):
    """The noise enters the covariance as its variance, noise_sd squared."""
    y = (GP_Y - GP_Y.mean()) / GP_Y.std(ddof=1) + rng.normal(0, noise_sd, GP_X.size)
    fit, grid = client.fit({"x": GP_X, "y": y}, "y", GP | {"noise_sd": noise_sd}), np.linspace(-5, 5, 101)
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    for axes, title in zip(figure.subplots(1, 2, sharey=True), ("prior", "posterior"), strict=True):
        answer = fit.predict({"x": grid}, interval="confidence", draws=100, seed=10, prior=title == "prior")
        axes.plot(grid, np.transpose(answer["draws"]), linewidth=0.5, alpha=0.4)
        for field, style in (("mean", "-"), ("lower", "--"), ("upper", "--")):
            axes.plot(grid, answer[field], style, color="black")
        axes.scatter(GP_X, y, color="red", zorder=3)
        axes.set(title=f"{name}: 100 draws from the {title}", xlabel="x")
    figure.savefig(folder / f"gp-{name}.png", dpi=130)
    seen, unseen = fit.predict({"x": [-3, 1.5]})["std_error"]
    print(f"{name:<12} posterior sd {seen:.3f} at an observation, {unseen:.3f} in the gap")


def comparison(client, table, folder):
    models = {"spline": spline({"basis": "cs"})} | {name: local(degree, SPANS) for name, degree in LOCALS.items()}
    models["Gaussian process"] = {"kind": "gp"}
    fits = {name: client.fit(table, "y", model) for name, model in models.items()}
    print(f"\n{'Compared on the same 10 folds':<30} cv error   behind the best  rms error")
    for row in client.compare(table, "y", models, seed=1).result["ranking"]:
        behind = f"{row['difference']:.1f} +- {row['difference_std_error']:.1f}"
        print(
            f"{row['name']:<30}{row['cv_error']:9.1f}{behind:>18} {distance_to_truth(fits[row['name']], table):10.2f}"
        )
    draw_over_truth(folder / "comparison.png", "Four smoothers over the true curve", table, fits)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(527)
    x = np.sort(rng.normal(5, 2.5, 100))
    table = {"x": x, "y": true_curve(x) + rng.normal(0, NOISE_SD, x.size)}
    print(f"100 rows with noise of sd {NOISE_SD}. The rms error is to the true curve, at the rows.\n")
    with fitq.Client() as client:
        spline_demo(client, table, folder)
        local_demo(client, table, folder)
        print("\nGaussian processes")
        gp_demo(client, "noise-free", 0, rng, folder)
        gp_demo(client, "noisy", 0.3, rng, folder)
        comparison(client, table, folder)
    print(f"\nThe figures are in {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "smoothing-figures"))
