"""The cross-validated lasso. Everyone gets the same terms, folds and 100 lambdas."""

import json
from typing import NamedTuple

import numpy as np

from benchmarks import rivals
from benchmarks.fits import AIM, SETTINGS, in_process, print_fit, print_fit_header, time_peers
from benchmarks.public_data import public_table
from benchmarks.timing import is_picked
from fitq_core.set_up import set_up
from fitq_core.table import table_of_numbers
from fitq_schemas.requests import REQUESTS

PYTHON_PEER = rivals.SCRIPTS / "python_peer.py"
COMMANDS = {"cv.glmnet": [rivals.R, rivals.SCRIPTS / "glmnet_peer.R"], "adelie": [rivals.ADELIE, PYTHON_PEER]}


def _women():
    """Those of Heinz, Peterson, Johnson and Kerk (2003), with their weight last."""
    table = public_table("openintro", "bdims")
    are_women, weight = table.pop("sex") == 0, table.pop("wgt")
    return np.array([*table.values(), weight])[:, are_women]


def _spectra():
    """Near-infrared spectra of meat, and its fat (Borggaard and Thodberg, 1992)."""
    table = public_table("modeldata", "meats")
    return np.array([values for name, values in table.items() if name not in ("water", "protein")])


PUBLIC = {"260x23": _women, "spectra": _spectra}


class Work(NamedTuple):
    """`peers` are those that come near the lead, each with its quickest settings, as "NAME: SETTING"."""

    label: str
    shape: str
    peers: list[str]
    model: dict = {}  # noqa: RUF012
    targets: tuple[float, float] = AIM
    levels: int = 0  # of one more predictor, which is categorical
    groups: int = 0
    weighted: bool = False


GLMNET, NAIVE, COVARIANCE = ["cv.glmnet"], ["cv.glmnet: naive"], ["cv.glmnet: covariance"]
ADELIE, DESCENT, LARS, NET = ["adelie"], ["LassoCV: gram"], ["LassoLarsCV: gram"], ["ElasticNetCV: gram"]
BINOMIAL, POISSON = {"family": "binomial"}, {"family": "poisson"}
NEWTON = ["cv.glmnet", "cv.glmnet: modified.Newton"]
FACTORS = {"penalty_factors": {"x0": 0, "x1": 0, "x2": 3, "x3": 0.2}}
WORKS = [
    Work("Lasso, 260 x 23", "260x23", COVARIANCE + LARS, targets=(40, 3)),
    Work("Lasso, 10,000 x 100", "10000x100", DESCENT + LARS, targets=(20, 10)),
    Work("Lasso, 100,000 x 200", "100000x200", ["LassoCV: gram C"], targets=(20, 10)),
    Work("Lasso, 200 x 5,000", "200x5000", NAIVE, targets=(5, 4)),
    Work("Lasso, 2,000 x 1,000", "2000x1000", DESCENT + ADELIE, targets=(4, 4)),
    Work("Lasso, 1,000 x 2,000", "1000x2000", ADELIE),
    Work("Lasso, 215 spectra of 100 channels", "spectra", LARS),
    Work("Lasso, 260 x 23, quadratic", "260x23", COVARIANCE, {"terms": "quadratic"}),
    Work("Lasso, 10,000 x 5 and 300 levels", "10000x5", ["cv.glmnet: naive sparse"], levels=300),
    Work("Lasso, 10,000 x 100, weights and groups", "10000x100", DESCENT, groups=200, weighted=True),
    Work("Lasso, 260 x 23, leave-one-out, mae", "260x23", GLMNET, {"measure": "mae", "cv": {"folds": "loo"}}),
    Work("Lasso, 1,000 x 500, no negative slopes", "1000x500", DESCENT, {"lower": 0.0}),
    Work("Relaxed lasso, 260 x 23", "260x23", GLMNET, {"relax": True}),
    Work("Elastic net, 1,000 x 500", "1000x500", NAIVE + NET, {"alpha": 0.5}),
    Work("Elastic net, 200 x 5,000, penalty factors", "200x5000", NAIVE, FACTORS | {"alpha": 0.5}),
    Work("Ridge, 1,000 x 500", "1000x500", NAIVE, {"alpha": 0}),
    Work("Binomial lasso, 300 x 20", "300x20", NEWTON, BINOMIAL),
    Work("Binomial lasso, 10,000 x 100", "10000x100", NEWTON[1:] + ADELIE, BINOMIAL, (2, 3)),
    Work("Binomial lasso, 1,000 x 300", "1000x300", ADELIE, BINOMIAL),
    Work("Binomial lasso, 200 x 5,000", "200x5000", GLMNET, BINOMIAL),
    Work("Binomial lasso, 10,000 x 5 and 300 levels", "10000x5", ["cv.glmnet: sparse"], BINOMIAL, levels=300),
    Work("Binomial lasso, 2,000 x 30, auc", "2000x30", GLMNET, BINOMIAL | {"measure": "auc"}),
    Work("Binomial ridge, 200 x 2,000", "200x2000", NEWTON[1:], BINOMIAL | {"alpha": 0}),
    Work("Poisson lasso, 300 x 20", "300x20", GLMNET, POISSON),
    Work("Poisson lasso, 10,000 x 100", "10000x100", GLMNET, POISSON, (2, 3)),
    Work("Poisson lasso, 1,000 x 300", "1000x300", GLMNET, POISSON),
    Work("Poisson lasso, 200 x 5,000", "200x5000", GLMNET, POISSON),
]


def problem(shape, family="gaussian"):
    """Columns of x, then y."""
    if shape in PUBLIC:
        return np.ascontiguousarray(PUBLIC[shape]())
    n, p = map(int, shape.split("x"))
    rng = np.random.default_rng([n, p])
    x = rng.standard_normal((p, n))
    for j in range(1, p):
        x[j] = 0.5 * x[j - 1] + 0.75**0.5 * x[j]
    signal = rng.standard_normal(min(p, 20)) @ x[rng.choice(p, min(p, 20), replace=False)]
    if family == "binomial":
        return np.vstack([x, 2 * signal / signal.std() > rng.logistic(size=n)])
    if family == "poisson":
        return np.vstack([x, rng.poisson(np.exp(1 + signal / signal.std() / 2))])
    return np.vstack([x, signal + rng.standard_normal(n) * signal.std() / 3**0.5])


def named(cells):
    return dict(zip([*(f"x{j}" for j in range(len(cells) - 1)), "y"], cells, strict=True))


def _columns_and_request(work):
    family = work.model.get("family", "gaussian")
    columns, rng = named(problem(work.shape, family)), np.random.default_rng(0)
    request, n = {"model": {"kind": "lasso", "cv": {"folds": 10}} | work.model}, columns["y"].size
    if work.levels:
        columns["level"], request["categorical"] = rng.integers(work.levels, size=n), ["level"]
        if family == "gaussian":
            columns["y"] = columns["y"] + rng.standard_normal(work.levels)[columns["level"]]
    if work.groups:
        columns["group"], request["group"] = rng.integers(work.groups, size=n), "group"
    if work.weighted:
        columns["w"], request["weights"] = rng.exponential(size=n), "w"
    return columns, request


def prepare(work):
    """fitq's columns and request, and the peers' arrays. Their terms are expanded for them, off the clock."""
    columns, request = _columns_and_request(work)
    table = table_of_numbers(list(columns), np.array(list(columns.values()), float))
    spec = REQUESTS.validate_python(request | {"response": "y", "data": {"dataset": "data"}})
    design, model = set_up(spec, lambda _: table, SETTINGS).design, request["model"]
    first = in_process(columns, request | {"model": model | {"lambdas": {"count": 1}}, "include": ["folds"]})()
    lambdas = first["path"]["lambda"][0] * np.geomspace(1, 1e-2 if design.y.size < len(design.terms) else 1e-4, 100)
    arrays = {"x": design.matrix[design.places], "y": design.y, "weights": design.weights, "lambdas": lambdas}
    arrays["factors"] = [model.get("penalty_factors", {}).get(term, 1) for term in design.terms]
    arrays["folds"] = first["cv"]["assignments"]
    return columns, request | {"model": model | {"lambdas": lambdas.tolist()}}, arrays


def peers_of(work):
    """A peer's setting is JSON: the model's options, and under "way" the peer's own."""
    peers = {}
    for name, _, way in (peer.partition(": ") for peer in work.peers):
        _, settings = peers.setdefault(name, (COMMANDS.get(name, [rivals.PYTHON, PYTHON_PEER]), []))
        settings.append(json.dumps({"family": "gaussian", "alpha": 1} | work.model | {"way": way.split()}))
    return peers


def measure(work):
    columns, request, arrays = prepare(work)
    peers = time_peers(peers_of(work), arrays)
    print_fit(work.label, columns, request, peers, work.targets)
    if work is WORKS[0]:
        repeated = {name: {"seconds": 1000 * run["seconds"]} for name, run in peers.items() if run}
        batch = request | {"task": "monte_carlo", "repetitions": 1000}
        print_fit("1,000 repetitions of it", columns, batch, repeated, (80, 100))


def main(labels):
    """Arguments pick the rows whose labels contain them."""
    print_fit_header()
    for work in WORKS:
        if is_picked(labels, work.label):
            measure(work)
