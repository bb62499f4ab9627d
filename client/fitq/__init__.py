"""The Python client of fitq, a model-fitting service.

>>> fit = fitq.fit("trial.csv", response="y", model="lasso", predictors=["x1", "x2"])
>>> print(fit)
>>> fit.predict("new.csv")["mean"]
"""

from fitq.asynchronous import AsyncClient, AsyncJob
from fitq.blocking import Client, Job, compare, fit, monte_carlo
from fitq.errors import FitqError, JobFailed, Refused, StillRunning, TableWarning, Unreachable
from fitq.records import Dataset, Notice, Predictions
from fitq.tables import Table

__all__ = [
    "AsyncClient",
    "AsyncJob",
    "Client",
    "Dataset",
    "FitqError",
    "Job",
    "JobFailed",
    "Notice",
    "Predictions",
    "Refused",
    "StillRunning",
    "Table",
    "TableWarning",
    "Unreachable",
    "compare",
    "fit",
    "monte_carlo",
]
