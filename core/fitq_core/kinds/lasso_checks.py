"""What a lasso refuses in the rows that it is given, and what it warns of once it is fitted."""

import numpy as np

from fitq_core.arrays import Flags
from fitq_core.design import Design
from fitq_core.folds import Folds
from fitq_core.kinds.lasso_paths import Paths
from fitq_core.solvers.objective import Path
from fitq_schemas.lasso import Lasso
from fitq_schemas.problems import Refusal, listing

WORST_SILENT_VIOLATION = 1e-8


def check_outcomes(spec: Lasso, design: Design, folds: Folds) -> None:
    if spec.family == "poisson" and not design.y.any():
        raise Refusal("no_counts", "every count in the rows used is 0; supply rows with counts", at="/response")
    if spec.family == "binomial" and not np.ptp(design.y):
        detail = "the training rows of a resample or fold have a single class; supply more rows of the rare one"
        raise Refusal("not_two_classes", detail, at="/response")
    if spec.measure == "auc" and folds.size and np.count_nonzero(_has_both_classes(design, folds)) < 2:
        detail = 'the AUC needs at least two folds that hold both classes; use fewer folds, or "deviance"'
        raise Refusal("no_auc", detail, at="/model/measure")


def _has_both_classes(design: Design, folds: Folds) -> Flags:
    return (folds.totals(design.y) > 0) & (folds.totals(1 - design.y) > 0)


def path_warnings(spec: Lasso, design: Design, path: Path, best: int, chosen: int) -> dict[str, str]:
    found, rows = {}, design.y.size
    if np.count_nonzero(path.scales) < path.scales.size:
        if constants := [design.terms[j] for j in np.flatnonzero(path.scales[:-1] == 0)]:
            found["constant_column"] = f"these terms are constant in the rows used, and get 0: {listing(constants)}"
        if not path.scales[-1]:
            found["constant_response"] = "the response is constant in the rows used, so every slope is 0"
    if path.lambdas[chosen] == 0 and path.scales[-1] and np.count_nonzero(path.scales[:-1]) + spec.intercept > rows:
        found["not_unique"] = (
            "at lambda 0 with more terms than rows, many sets of coefficients fit equally well; use a positive lambda"
        )
    if best == spec.lambda_count - 1 > 0 and path.lambdas[best] > 0:
        found["lambda_at_edge"] = (
            'the smallest lambda has the lowest error, so a smaller one may do better; give smaller "lambdas" '
            'or a smaller "min_ratio"'
        )
    if path.violations[0] > WORST_SILENT_VIOLATION:
        found["not_converged"] = (
            f"the optimality conditions are missed by {path.violations[0]:.1e} of a correlation, because some terms "
            "are nearly dependent; remove them or use larger lambdas"
        )
    return found


def family_warnings(spec: Lasso, design: Design, folds: Folds, paths: Paths, chosen: int, blend: int) -> dict[str, str]:
    found = {}
    unrestrained = paths.lasso.lambdas[chosen] == 0 or paths.gammas[blend] < 1 or 0 in spec.penalty_factors.values()
    # With fewer than two rows for each term, almost any classes can be separated.
    telling = paths.separated[:, blend] if design.y.size > 2 * len(design.terms) else paths.separated[chosen, blend]
    if telling.any():
        found["separation"] = (
            "the terms separate the classes perfectly, so the size of the coefficients is set by lambda, not by the "
            "data; check that no predictor gives the response away, and do not rely on probabilities near 0 or 1"
        )
    elif unrestrained and paths.extreme[chosen, blend]:
        found["separation"] = (
            "some fitted means are as good as at the end of their range, so a coefficient without a penalty may have "
            "no finite best value; penalise every term with a positive lambda"
        )
    outcomes = [design.y, 1 - design.y] if spec.family == "binomial" else [design.y]
    lacking = [
        str(fold + 1) for fold in range(folds.size) if not all(each[folds.trains(fold)].any() for each in outcomes)
    ]
    if lacking:
        what = "a single class" if spec.family == "binomial" else "only counts of 0"
        found["outcome_missing_from_fold"] = (
            f"the training rows of fold {listing(lacking)} have {what}, so its error is large at every lambda; "
            "supply more rows of the rare outcome, or use other folds"
        )
    if spec.measure == "auc" and (unscored := np.count_nonzero(~_has_both_classes(design, folds))):
        found["folds_without_auc"] = (
            f"{unscored:,} of {folds.size:,} folds hold a single class and are left out of the AUC; use fewer folds"
        )
    return found
