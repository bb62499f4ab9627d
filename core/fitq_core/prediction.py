"""Predictions with their intervals: inside a fit, at once from a finished one, and as a job."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.inputs import Inputs
from fitq_core.packing import Tree
from fitq_core.predictors.base import Predictor, Process, load_predictor
from fitq_core.randomness import Uniforms, normals
from fitq_core.table import Table
from fitq_schemas.model import Model
from fitq_schemas.predictions import PredictionOptions
from fitq_schemas.problems import Refusal

# Draws need a matrix of rows by rows, and come back as JSON.
MOST_DRAWN_ROWS = 3_000
MOST_DRAWN_NUMBERS = 5_000_000
# Drawing a normal number and writing it out take about as long as this many operations in a product of matrices.
DRAW_WORK = 2_000


def check_options(model: Model, options: PredictionOptions, at: str) -> None:
    if reason := model.why_no(options.interval):
        detail = f"this model has no honest {options.interval} interval: {reason}"
        raise Refusal("no_interval", detail, at=f"{at}/interval")
    if (options.draws or options.prior) and not model.has_draws:
        field = "draws" if options.draws else "prior"
        raise Refusal("no_draws", 'only a "gp" has a prior and draws; remove this field', at=f"{at}/{field}")


def check_draws(options: PredictionOptions, rows: int, at: str) -> None:
    """`at` points to the options in the request."""
    if options.draws and rows > MOST_DRAWN_ROWS:
        detail = f"a draw spans at most {MOST_DRAWN_ROWS:,} rows, and there are {rows:,}; draw on a coarser grid"
    elif options.draws * max(rows, 1) > MOST_DRAWN_NUMBERS:
        detail = (
            f"{options.draws:,} draws of {rows:,} rows are more than the limit of {MOST_DRAWN_NUMBERS:,} numbers; "
            "ask for fewer at a time, each time with another seed"
        )
    else:
        return
    raise Refusal("too_large", detail, at=f"{at}/draws")


def _quantile(level: float, df: float | None) -> float:
    from scipy import special  # slow to import, and the API seldom needs it

    return -float(special.ndtri((1 - level) / 2) if df is None else special.stdtrit(df, (1 - level) / 2))


@dataclass(frozen=True)
class Fitted:
    """All that a finished fit needs in order to predict."""

    inputs: Inputs
    predictor: Predictor

    def plain(self) -> Tree:
        return {"inputs": self.inputs.plain(), "predictor": self.predictor.plain()}

    @classmethod
    def load(cls, plain: Tree) -> Self:
        return cls(Inputs.load(plain["inputs"]), load_predictor(plain["predictor"]))

    def work(self, options: PredictionOptions, rows: int) -> float:
        """Roughly how many arithmetic operations `predict` takes."""
        predictor = self._chosen(options)
        work = predictor.work(rows)
        if options.draws and isinstance(predictor, Process):
            work += predictor.root_work(rows) + options.draws * max(rows, 1) * (2 * rows + DRAW_WORK)
        return work

    def _chosen(self, options: PredictionOptions) -> Predictor:
        return self.predictor.prior() if options.prior and isinstance(self.predictor, Process) else self.predictor

    def predict(self, options: PredictionOptions, table: Table, rows: Ints | None, at: str) -> dict[str, Any]:
        """`at` points to the table in the request."""
        self.inputs.check(table.facts, at)
        new, predictor = self.inputs.read(table, rows, at), self._chosen(options)
        check_draws(options, new.count, at.removesuffix("/data"))
        # Far outside the training range a value may overflow, and is then null.
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            means, errors = zip(*map(predictor.mean_and_std_error, new.blocks()), strict=True)
            lists: dict[str, Floats] = {"mean": np.concatenate(means)}
            if errors[0] is not None:
                lists["std_error"] = np.concatenate(errors)
            if options.interval != "none":
                variance = np.square(lists.get("std_error", 0.0))
                if options.interval == "prediction":
                    noise = np.nan if predictor.noise is None else predictor.noise
                    variance = variance + noise / self.inputs.relative_weights(new, at)
                half = _quantile(options.level, predictor.df) * np.sqrt(variance)
                lists |= {"lower": lists["mean"] - half, "upper": lists["mean"] + half}
            if options.draws and isinstance(predictor, Process):
                lists["draws"] = normals(Uniforms(options.seed), (options.draws, new.rows.size))
                if new.rows.size:
                    root = predictor.covariance_root(np.hstack(list(new.blocks())))
                    lists["draws"] = lists["mean"] + lists["draws"] @ root.T
        flags: Any = self.inputs.extrapolated(new)
        if new.rows.size < new.count:
            flags = np.where(new.known, new.spread_out(flags) == 1, np.array(None)).tolist()
        return {name: new.spread_out(values) for name, values in lists.items()} | {"extrapolated": flags}
