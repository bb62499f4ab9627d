"""Least squares by orthogonal transformations: for dependent terms and badly conditioned designs."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import qr

from fitq_core.arrays import Floats, Ints


def root_of(blocks: Iterable[Floats]) -> Floats:
    """An upper triangular R with R'R = Z'Z, from blocks of Z's rows."""
    root = None
    for block in blocks:
        stacked = block if root is None else np.vstack([root, block])
        root = qr(stacked, mode="raw", check_finite=False)[1]
    assert root is not None
    return np.asarray(root, float)


def drop_dependent(root: Floats, negligible: Floats) -> tuple[Floats, Ints]:
    """Keep each column but the last that adds more than `negligible` to the kept ones before it.

    Return the triangle of the kept columns and the last, and which were kept.
    """
    root, last = root.copy(), root.shape[1] - 1
    kept: list[int] = []
    for j in range(last):
        rank = len(kept)
        rest = root[rank : j + 1, j]
        if (length := np.linalg.norm(rest)) <= negligible[j]:
            continue
        if rest.size > 1:
            mirror = rest.copy()
            mirror[0] += np.copysign(length, rest[0])
            mirror /= np.linalg.norm(mirror)
            root[rank : j + 1, j:] -= np.outer(2 * mirror, mirror @ root[rank : j + 1, j:])
        kept.append(j)
    rank, triangle = len(kept), np.zeros((len(kept) + 1,) * 2)
    triangle[:rank] = np.triu(root[:rank, [*kept, last]])
    triangle[rank, rank] = np.linalg.norm(root[rank:, last])
    return triangle, np.array(kept, np.int64)
