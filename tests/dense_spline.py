"""An additive spline model written out plainly, on scipy's natural splines, to judge the fast one by."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag, null_space


def basis(x, knots):
    """The natural cubic splines that are 1 at one knot and 0 at the others, and straight beyond the ends."""
    spline, inside = CubicSpline(knots, np.eye(len(knots)), bc_type="natural"), np.clip(x, knots[0], knots[-1])
    return spline(inside) + (x - inside)[:, None] * spline(inside, 1)


def penalty(knots, shrinks_line):
    """Two Gauss points integrate the square of a straight f'' exactly."""
    spline, gaps = CubicSpline(knots, np.eye(len(knots)), bc_type="natural"), np.diff(knots)
    points = np.concatenate([knots[:-1] + gaps * (0.5 + side / 12**0.5) for side in (-1, 1)])
    root = spline(points, 2) * np.sqrt(np.tile(gaps, 2) / 2)[:, None]
    if shrinks_line:
        least, centred = np.linalg.svd(root, compute_uv=False)[len(knots) - 3], knots - knots.mean()
        line, level = centred / np.linalg.norm(centred), np.ones(len(knots)) / len(knots) ** 0.5
        root = np.vstack([root, 0.1**0.5 * least * line, 0.1 * least * level])
    return root


class DenseFit:
    def __init__(self, xs, linear, y, w, knots, shrinks_line=False):
        self.y, self.w, self.knots = y, w, [np.array(each) for each in knots]
        bases = [basis(x, each) for x, each in zip(xs, self.knots, strict=True)]
        self.constraints = [null_space(each.sum(axis=0, keepdims=True)) for each in bases]
        self.roots = []
        for rows, each, constraint in zip(bases, self.knots, self.constraints, strict=True):
            root = penalty(each, shrinks_line)
            scale = np.linalg.norm(rows, np.inf) / np.linalg.norm(root.T @ root, 1) ** 0.5
            self.roots.append(scale * root @ constraint)
        self.x, self.plain = self.design(xs, linear), 1 + len(linear)
        self.ranks = np.array([len(each) - 2 + shrinks_line for each in knots])

    def design(self, xs, linear):
        smooths = [basis(x, knots) @ z for x, knots, z in zip(xs, self.knots, self.constraints, strict=True)]
        return np.column_stack([np.ones(len(xs[0])), *linear, *smooths])

    def at(self, sps, gamma=1):
        n, weighted, target = self.y.size, self.x * np.sqrt(self.w)[:, None], self.y * np.sqrt(self.w)
        root = block_diag(np.zeros((1, self.plain)), *(sp**0.5 * r for sp, r in zip(sps, self.roots, strict=True)))
        q, r = np.linalg.qr(np.vstack([weighted, root]))
        beta, edf = np.linalg.solve(r, q[:n].T @ target), (q[:n] ** 2).sum()
        rss, free = ((target - weighted @ beta) ** 2).sum(), beta.size - self.ranks.sum()
        log_ratio = 2 * np.log(np.abs(r.diagonal())).sum() - self.ranks @ np.log(sps)
        return {
            "beta": beta,
            "spread": (rss / (n - edf)) ** 0.5 * np.linalg.inv(r),
            "edf": edf,
            "mse": rss / self.w.sum(),
            "gcv": n * rss / (n - gamma * edf) ** 2,
            "reml": (n / gamma - free) * np.log(rss + ((root @ beta) ** 2).sum()) + log_ratio,
        }
