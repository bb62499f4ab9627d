"""Fitting a Gaussian process in process, and its formulas written out plainly to judge the answers by."""

import numpy as np

from fitq_core.admission import admit
from fitq_core.fitting import run_fit
from fitq_core.packing import pack, unpack
from fitq_core.prediction import Fitted
from fitq_core.table import table_of_numbers
from fitq_schemas.predictions import PredictionOptions
from fitq_schemas.requests import FitRequest
from fitq_schemas.settings import Settings

KERNELS = ["squared_exponential", "matern12", "matern32", "matern52", "rational_quadratic", "periodic"]
SETTINGS = Settings()


def table(x, **others):
    columns = {f"x{j}": column for j, column in enumerate(np.atleast_2d(x))} | others
    return table_of_numbers(list(columns), np.array(list(columns.values()), float))


class Process:
    """A fit of y on the rows of x, named x0, x1, ..., which predicts from its stored form."""

    def __init__(self, x, y, weights=None, **model):
        data = table(x, y=y) if weights is None else table(x, y=y, w=weights)
        fields = {"response": "y", "model": {"kind": "gp"} | model, "weights": None if weights is None else "w"}
        request = admit(FitRequest.model_validate(fields | {"data": {"dataset": ""}}), data.facts, None, SETTINGS)
        outcome = run_fit(request, lambda _: data, SETTINGS)
        self.result, self.summary = outcome.result, outcome.result["summary"]
        self.likelihood = self.summary["log_marginal_likelihood"]
        self.stored = b"".join(pack(outcome.kept()))
        self.fitted = Fitted.load(unpack([self.stored]))

    def predict(self, x, **options):
        return self.fitted.predict(PredictionOptions(**options), table(x), None, "/data")

    @property
    def hyperparameters(self):
        names = {"signal_sd", "noise_sd", "shape", "period"} & set(self.summary)
        return {name: self.summary[name] for name in names} | {"length_scale": self.result["length_scales"]}


def covariance(a, b, model):
    lengths = model["length_scale"]
    lengths = np.array(list(lengths.values()) if isinstance(lengths, dict) else [lengths])
    gaps = np.atleast_2d(a).T[:, None] - np.atleast_2d(b).T
    r, shape = np.linalg.norm(gaps / lengths, axis=2), model.get("shape")
    formulas = {
        "squared_exponential": lambda: np.exp(-(r**2) / 2),
        "matern12": lambda: np.exp(-r),
        "matern32": lambda: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
        "matern52": lambda: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
        "rational_quadratic": lambda: (1 + r**2 / (2 * shape)) ** -shape,
        "periodic": lambda: np.exp(-2 * np.sin(np.pi * gaps[..., 0] / model["period"]) ** 2 / lengths[0] ** 2),
    }
    return model["signal_sd"] ** 2 * formulas[model.get("kernel", "matern52")]()


def dense(x, y, weights, model, new):
    """The log marginal likelihood, and the posterior's mean and covariance at `new`."""
    pairs = (x, x), (x, new), (new, new)
    return conditioned(*(covariance(*pair, model) for pair in pairs), y, weights, model["noise_sd"])


def conditioned(own, cross, prior, y, weights, noise_sd):
    weights = np.ones(y.size) if weights is None else weights / weights.mean()
    level = np.average(y, weights=weights)
    full = own + np.diag(noise_sd**2 / weights)
    solved = np.linalg.solve(full, np.column_stack([y - level, cross]))
    likelihood = -((y - level) @ solved[:, 0] + np.linalg.slogdet(full)[1] + y.size * np.log(2 * np.pi)) / 2
    return likelihood, level + cross.T @ solved[:, 0], prior - cross.T @ solved[:, 1:]
