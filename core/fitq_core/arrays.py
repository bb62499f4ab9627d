"""Names for the array types in use, and cutting an array into blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

BLOCK_CELLS = 2**20


def row_blocks(rows: int, width: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    step = max(cells // max(width, 1), 1)
    return (slice(first, min(first + step, rows)) for first in range(0, rows, step))
