"""Penalised least squares for an additive model: minimise sum(w r^2) + sum over smooths of sp b'Sb."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers.additive_design import AdditiveDesign, Reduced, Sums
from fitq_core.solvers.compiled import kernel
from fitq_core.solvers.householder import drop_dependent
from fitq_core.solvers.small_matrices import inverse_upper, singular, triangle
from fitq_core.solvers.smoothing_criteria import Criterion
from fitq_core.solvers.smoothing_search import Choice, Ridge
from fitq_core.solvers.spline_basis import penalised_parts

# Shares of a column's length. A free column that adds less is dropped, and the rows say nothing of a penalised one.
DEPENDENT, UNSEEN = 1e-7, 1e-13
# Of the response's length: residuals are never taken to be smaller, so that rounding is not mistaken for signal.
ROUNDING = 1e-14
EPSILON = 2.0**-52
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
    weight: float
    tss: float
    rss: float  # by the cross-products, not by the rows
    rounding: float  # a residual sum of squares near this is only rounding
    lost_in_sums: float  # the sum of squares that rounding may put into the fitted values, as their parts are added
    choice: Choice


class _Columns(NamedTuple):
    """Functions to fit, as columns of the design's coefficients."""

    matrix: Floats
    owners: list[int]  # for each of the first columns, which have no penalty: its smooth, or -1
    blocks: dict[int, slice]  # among the others, each penalised smooth's
    units: list[float]  # for each smooth, the multiplier of its squared coefficients when sp is 1


def _columns(design: AdditiveDesign, sums: Sums, penalties: list[Penalty]) -> _Columns:
    """The free ones come by their claim to stay: the intercept, the smooths' parts, the linear terms."""
    free, penalised, owners, blocks, units, count = [], [], [-1], {}, [], 0
    for j, (curve, span, penalty) in enumerate(zip(design.curves, design.spans, penalties, strict=True)):
        line, bends, norm = penalised_parts(curve.basis, sums.means[j], penalty.shrinks_line)
        units.append(sums.peaks[j] ** 2 / norm)
        if penalty.sp == 0:
            line = (np.eye(len(line)) - sums.means[j])[:, 1:]
        else:
            penalised.append((span, bends))
            blocks[j] = slice(count, count := count + bends.shape[1])
        free.append((span, line))
        owners += [j] * line.shape[1]
    if linear := design.linear_count:
        free.append((slice(1, 1 + linear), np.eye(linear)))
        owners += [-1] * linear
    matrix, start = np.zeros((design.size, len(owners) + count)), 1
    matrix[0, 0] = 1
    for span, part in free + penalised:
        matrix[span, start : (start := start + part.shape[1])] = part
    return _Columns(matrix, owners, blocks, units)


@kernel
def _screen(root: Floats, bounds: Floats, free: int) -> bool:
    """Whether the free columns are independent. If so, clear penalised ones that add only rounding to them."""
    for j in range(free):
        if abs(root[j, j]) <= DEPENDENT * bounds[j]:
            return False
    for j in range(free, bounds.size):
        square = 0.0
        for i in range(free, j + 1):
            square += root[i, j] ** 2
        if square <= (UNSEEN * bounds[j]) ** 2:
            for i in range(free, j + 1):
                root[i, j] = 0.0
    return True


def _independent(reduced: Reduced, matrix: Floats, free: int) -> tuple[Floats, Floats, list[int]]:
    """The triangle of the columns and z, and the columns; both without the free ones that are listed as dependent."""
    bounds, gone = reduced.lengths @ np.abs(matrix), []
    root = triangle(np.concatenate([reduced.root @ matrix, reduced.z[:, None]], axis=1))
    if not _screen(root, bounds, free):
        kept = drop_dependent(root[: free + 1, : free + 1], DEPENDENT * bounds)[1]
        gone = np.setdiff1d(np.arange(free), kept).tolist()
        root, matrix = triangle(np.delete(root, gone, axis=1)), np.delete(matrix, gone, axis=1)
        _screen(root, np.delete(bounds, gone), kept.size)
    return root, matrix, gone


def solve_additive(
    design: AdditiveDesign, y: Floats, offset: float, penalties: list[Penalty], criterion: Criterion
) -> Solution:
    """`y` is the response less `offset`, a typical value."""
    reduced = design.reduce(y)
    matrix, owners, blocks, units = _columns(design, reduced.sums, penalties)
    root, matrix, gone = _independent(reduced, matrix, len(owners))
    free, first_linear = len(owners) - len(gone), len(owners) - design.linear_count

    # Make the free functions orthonormal over the rows, and the penalised ones orthogonal to them and in each smooth.
    plain = matrix[:, :free] @ inverse_upper(root[:free, :free])
    curved = matrix[:, free:] - plain @ root[:free, free:-1]
    u, z, s = root[free:, free:-1], root[:, -1], np.zeros(curved.shape[1])
    for own in blocks.values():
        u[:, own], values, rotation = singular(u[:, own])
        s[own], curved[:, own] = values, curved[:, own] @ rotation
        if values[-1] <= UNSEEN * values[0]:
            s[own] *= values > UNSEEN * values[0]

    # In units of the response's length and the total weight, no square overflows and sp has a known range.
    total, weight = reduced.sums.total, float(reduced.sums.gram[0, 0])
    length, least = total**0.5 or 1.0, ROUNDING**2 * total + (ROUNDING / 100 * offset) ** 2 * weight
    log_units = [log(unit) - log(weight) for unit in units]
    fixed = [
        min(max(log(sp) + log_units[j], -WIDEST_RHO), WIDEST_RHO) if (sp := penalties[j].sp) else None for j in blocks
    ]
    rest = max(reduced.rest, least) / total if total else 1.0
    ridge = Ridge(u, s / weight**0.5, [*blocks.values()], z[free:] / length, rest, free, criterion)
    choice = ridge.choose(fixed)
    point = choice.point
    curved *= point.scale / weight**0.5

    rhos, kept = dict(zip(blocks, point.rho.tolist(), strict=True)), (1 - point.lost).tolist()
    edfs = [sum(kept[blocks[j]]) if j in blocks else 0.0 for j in range(len(penalties))]
    confounded = [owners[place] for place in gone if place < first_linear]
    coefficients = plain @ z[:free] + curved @ (point.coefficients * length)
    return Solution(
        coefficients=coefficients,
        spread=np.concatenate([plain, curved @ point.spread], axis=1),
        dropped=[place - first_linear for place in gone if place >= first_linear],
        confounded=sorted(set(confounded)),
        edf=free + sum(edfs, 0.0),
        smooth_edfs=[edf + owners.count(j) - confounded.count(j) for j, edf in enumerate(edfs)],
        penalised_edfs=edfs,
        sps=[exp(rhos[j] - log_units[j]) if each.sp is None else each.sp for j, each in enumerate(penalties)],
        weight=weight,
        tss=reduced.rest + float(z[1:] @ z[1:]),
        rss=point.rss * total,
        rounding=least,
        lost_in_sums=(EPSILON * float(reduced.lengths @ np.abs(coefficients))) ** 2,
        choice=choice,
    )
