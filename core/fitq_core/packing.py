"""The stored form of plain data: nested dicts of JSON values and arrays. Nothing in it is ever run.

It is the length of a JSON header, the header, and then each array's bytes, little-endian and row by row.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson

LENGTH_BYTES = 8

Tree = dict[str, Any]
Place = tuple[str, ...]


def _without_arrays(tree: Tree, place: Place, arrays: dict[Place, Any]) -> Tree:
    rest = dict(tree)
    for name, value in tree.items():
        if isinstance(value, np.ndarray):
            rest[name], arrays[(*place, name)] = None, np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        elif isinstance(value, dict):
            rest[name] = _without_arrays(value, (*place, name), arrays)
    return rest


def _bytes_of(array: Any) -> memoryview:
    view: memoryview = array.reshape(-1).view(np.uint8).data
    return view


def pack(tree: Tree) -> list[memoryview]:
    """The stored form, in parts that share the arrays' memory."""
    arrays: dict[Place, Any] = {}
    values = _without_arrays(tree, (), arrays)
    layout = [(place, array.dtype.str, array.shape) for place, array in arrays.items()]
    header = orjson.dumps({"values": values, "arrays": layout}, option=orjson.OPT_SERIALIZE_NUMPY)
    return [memoryview(len(header).to_bytes(LENGTH_BYTES, "little") + header), *map(_bytes_of, arrays.values())]


class _Stream:
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = pieces, memoryview(b"")

    def fill(self, target: memoryview) -> memoryview:
        filled = 0
        while filled < len(target):
            self._rest = self._rest or memoryview(next(self._pieces))
            count = min(len(self._rest), len(target) - filled)
            target[filled : filled + count], self._rest = self._rest[:count], self._rest[count:]
            filled += count
        return target


def unpack(pieces: Iterable[bytes]) -> Tree:
    """Read pieces of any size, no more of them than it needs, without holding an array twice."""
    stream = _Stream(iter(pieces))
    length = int.from_bytes(stream.fill(memoryview(bytearray(LENGTH_BYTES))), "little")
    header = orjson.loads(stream.fill(memoryview(bytearray(length))))
    tree: Tree = header["values"]
    for (*parents, name), dtype, shape in header["arrays"]:
        branch = tree
        for parent in parents:
            branch = branch[parent]
        branch[name] = np.empty(shape, dtype)
        stream.fill(_bytes_of(branch[name]))
    return tree
