"""Penalised least squares for an additive model: minimise sum(w r^2) + sum over smooths of sp b'Sb."""

from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats, Ints
from fitq_core.solvers.additive_design import AdditiveDesign, Reduced
from fitq_core.solvers.householder import drop_dependent
from fitq_core.solvers.small_matrices import inverse_upper, singular, triangle
from fitq_core.solvers.smoothing_search import Choice, Criterion, Ridge
from fitq_core.solvers.spline_basis import penalised_parts

# Shares of a column's length. A free column that adds less is dropped, and the rows say nothing of a penalised one.
DEPENDENT, UNSEEN = 1e-7, 1e-13
# Of the response's length: residuals are never taken to be smaller, so that rounding is not mistaken for signal.
ROUNDING = 1e-14
WIDEST_RHO = 400.0


class Penalty(NamedTuple):
    shrinks_line: bool
    sp: float | None


class Solution(NamedTuple):
    coefficients: Floats
    spread: Floats  # times its transpose, the coefficients' posterior covariance over sigma^2
    dropped: list[int]  # linear terms that follow from the others
    confounded: list[int]  # smooths with a free part that follows from the others
    edf: float
    smooth_edfs: list[float]
    penalised_edfs: list[float]
    sps: list[float]
    tss: float
    rounding: float  # a residual sum of squares near this is only rounding
    choice: Choice


class _Columns(NamedTuple):
    """Functions to fit, as columns of the design's coefficients. `owners` has each one's smooth, or -1."""

    matrix: Floats
    owners: Ints
    free: int  # how many come first and have no penalty
    units: list[float]  # for each smooth, the multiplier of its squared coefficients when sp is 1


def _columns(design: AdditiveDesign, reduced: Reduced, penalties: list[Penalty]) -> _Columns:
    """First the free ones, by their claim to stay: the intercept, the smooths' parts, the linear terms."""
    free, penalised, units = [(-1, slice(1), np.ones((1, 1)))], [], []
    for j, (curve, span, penalty) in enumerate(zip(design.curves, design.spans, penalties, strict=True)):
        means = reduced.sums.means[j]
        line, bends, norm = penalised_parts(curve.basis, means, penalty.shrinks_line)
        units.append(reduced.sums.peaks[j] ** 2 / norm)
        if penalty.sp == 0:
            line = (np.eye(means.size) - means)[:, 1:]
        else:
            penalised.append((j, span, bends))
        free.append((j, span, line))
    free.append((-1, design.linear, np.eye(design.shift.size)))
    owners = [j for j, _, part in free + penalised for _ in range(part.shape[1])]
    matrix, start = np.zeros((design.size, len(owners))), 0
    for _, span, part in free + penalised:
        matrix[span, start : start + part.shape[1]] = part
        start += part.shape[1]
    return _Columns(matrix, np.array(owners), sum(part.shape[1] for *_, part in free), units)


def solve_additive(
    design: AdditiveDesign, y: Floats, offset: float, penalties: list[Penalty], criterion: Criterion
) -> Solution:
    """`y` is the response less `offset`, a typical value."""
    reduced = design.reduce(y)
    matrix, owners, free, units = _columns(design, reduced, penalties)
    lengths = np.sqrt(np.maximum(reduced.sums.gram.diagonal(), 0)) @ np.abs(matrix)
    root = triangle(np.column_stack([reduced.root @ matrix, reduced.z]))
    tss = reduced.rest + float(root[1:, -1] @ root[1:, -1])
    dropped: list[int] = []
    confounded: list[int] = []
    if (np.abs(root.diagonal()[:free]) <= DEPENDENT * lengths[:free]).any():
        kept = drop_dependent(root[: free + 1, : free + 1], DEPENDENT * lengths)[1]
        gone, first_linear = np.setdiff1d(np.arange(free), kept), free - design.shift.size
        dropped = (gone[gone >= first_linear] - first_linear).tolist()
        confounded = np.unique(owners[gone[gone < first_linear]]).tolist()
        matrix, owners, lengths = (np.delete(each, gone, axis=-1) for each in (matrix, owners, lengths))
        root, free = triangle(np.delete(root, gone, axis=1)), kept.size

    # Make the free functions orthonormal over the rows, and the penalised ones orthogonal to them and in each smooth.
    plain = matrix[:, :free] @ inverse_upper(root[:free, :free])
    curved = matrix[:, free:] - plain @ root[:free, free:-1]
    u, z, s = root[free:, free:-1], root[free:, -1], np.empty(curved.shape[1])
    u *= (u * u).sum(axis=0) > (UNSEEN * lengths[free:]) ** 2
    searched = [j for j, penalty in enumerate(penalties) if penalty.sp != 0]
    block = np.array(searched, np.int64).searchsorted(owners[free:])
    for place in range(len(searched)):
        own = slice(*block.searchsorted((place, place + 1)))
        u[:, own], values, rotation = singular(u[:, own])
        s[own], curved[:, own] = values * (values > UNSEEN * values[0]), curved[:, own] @ rotation

    # In units of the response's length and the total weight, no square overflows and sp has a known range.
    total, weight = reduced.sums.total, float(reduced.sums.gram[0, 0])
    length, least = total**0.5 or 1.0, ROUNDING**2 * total + (ROUNDING / 100 * offset) ** 2 * weight
    log_units = np.log([units[j] / weight for j in searched])
    fixed = np.clip(np.log([penalties[j].sp or np.nan for j in searched]) + log_units, -WIDEST_RHO, WIDEST_RHO)
    rest = max(reduced.rest, least) / total if total else 1.0
    choice = Ridge(u, s / weight**0.5, block, z / length, rest, free, criterion).choose(fixed)
    point = choice.point
    curved *= point.scale / weight**0.5

    chosen = dict(zip(searched, np.exp(point.rho - log_units).tolist(), strict=True))
    penalised_edfs = np.bincount(owners[free:], 1 - point.lost, len(penalties))
    return Solution(
        coefficients=plain @ root[:free, -1] + curved @ (point.coefficients * length),
        spread=np.concatenate([plain, curved @ point.spread], axis=1),
        dropped=dropped,
        confounded=confounded,
        edf=free + float(penalised_edfs.sum()),
        smooth_edfs=(penalised_edfs + np.bincount(owners[:free] + 1, minlength=len(penalties) + 1)[1:]).tolist(),
        penalised_edfs=penalised_edfs.tolist(),
        sps=[chosen[j] if penalty.sp is None else penalty.sp for j, penalty in enumerate(penalties)],
        tss=tss,
        rounding=least,
        choice=choice,
    )
