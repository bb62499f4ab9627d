"""Penalised least squares for an additive model: minimise sum(w r^2) + sum over smooths of sp b'Sb."""

from collections.abc import Iterable
from math import exp, log
from typing import NamedTuple

import numpy as np

from fitq_core.arrays import Floats
from fitq_core.solvers import blas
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


@kernel
def _stacked(root: Floats, z: Floats, lengths: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """The columns of root @ matrix and then z, each as a row; and the columns' lengths if nothing cancelled."""
    count = matrix.shape[1]
    stack, bounds = np.zeros((count + 1, z.size)), np.zeros(count)
    blas.multiply(stack[:count], 0.0, 1.0, matrix, root, True, True)
    for i in range(z.size):
        stack[count, i] = z[i]
    for i in range(lengths.size):
        for j in range(count):
            bounds[j] += lengths[i] * abs(matrix[i, j])
    return stack, bounds


def _independent(reduced: Reduced, matrix: Floats, free: int) -> tuple[Floats, Floats, list[int]]:
    """The triangle of the columns and z, and the columns; both without the free ones that are listed as dependent."""
    stack, bounds = _stacked(reduced.root, reduced.z, reduced.lengths, matrix)
    root, gone = triangle(stack.T), []
    if not _screen(root, bounds, free):
        kept = drop_dependent(root[: free + 1, : free + 1], DEPENDENT * bounds)[1]
        gone = np.setdiff1d(np.arange(free), kept).tolist()
        root, matrix = triangle(np.delete(root, gone, axis=1)), np.ascontiguousarray(np.delete(matrix, gone, axis=1))
        _screen(root, np.delete(bounds, gone), kept.size)
    return root, matrix, gone


@kernel
def _separate(matrix: Floats, root: Floats, inverse: Floats) -> None:
    """Make the free functions orthonormal over the rows, and the penalised ones orthogonal to them.

    `inverse` is that of the free functions' corner of `root`.
    """
    free = len(inverse)
    blas.times_upper(matrix[:, :free], inverse)
    blas.multiply(matrix[:, free:], 1.0, -1.0, matrix[:, :free], root[:free, free:-1], False, False)


def _diagonalise(curved: Floats, u: Floats, blocks: Iterable[slice]) -> Floats:
    """Rotate each block of functions, and of their columns u, to be orthogonal. Give u unit lengths; return the old."""
    s = np.zeros(u.shape[1])
    for own in blocks:
        u[:, own], values, rotation = singular(u[:, own])
        s[own], curved[:, own] = values, curved[:, own] @ rotation
        if values[-1] <= UNSEEN * values[0]:
            s[own] *= values > UNSEEN * values[0]
    return s


@kernel
def _combine(matrix: Floats, z: Floats, scale: Floats, penalised: Floats, spread: Floats, unit: float) -> Floats:
    """The design's coefficients, from z for the free functions and a ridge's for the rest.

    The functions in `matrix` are turned into the coefficients' spread.
    """
    coefficients, free = np.zeros(len(matrix)), matrix.shape[1] - scale.size
    for i in range(len(matrix)):
        for j in range(free):
            coefficients[i] += matrix[i, j] * z[j]
        for j in range(scale.size):
            matrix[i, free + j] *= scale[j] * unit
            coefficients[i] += matrix[i, free + j] * penalised[j]
    blas.times_upper(matrix[:, free:], spread)
    return coefficients


def solve_additive(
    design: AdditiveDesign, y: Floats, offset: float, penalties: list[Penalty], criterion: Criterion
) -> Solution:
    """`y` is the response less `offset`, a typical value."""
    reduced = design.reduce(y)
    matrix, owners, blocks, units = _columns(design, reduced.sums, penalties)
    root, matrix, gone = _independent(reduced, matrix, len(owners))
    free, first_linear = len(owners) - len(gone), len(owners) - design.linear_count
    _separate(matrix, root, inverse_upper(root[:free, :free]))
    u, z = root[free:, free:-1].copy(), root[:, -1].copy()
    s = _diagonalise(matrix[:, free:], u, blocks.values())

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
    coefficients = _combine(matrix, z, point.scale, point.coefficients * length, point.spread, weight**-0.5)

    rhos, lost = dict(zip(blocks, point.rho.tolist(), strict=True)), point.lost.tolist()
    edfs = [sum([1 - each for each in lost[blocks[j]]]) if j in blocks else 0.0 for j in range(len(penalties))]
    confounded = [owners[place] for place in gone if place < first_linear]
    return Solution(
        coefficients=coefficients,
        spread=matrix,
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
