"""Four floats as one machine vector. numba vectorises only across a loop, which sums by cell do not allow."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

Quad = tuple[float, float, float, float]

_VECTOR = ir.VectorType(ir.DoubleType(), 4)


def _add_scaled(_typing_context: Any, array: Any, start: Any, _scale: Any, quad: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        address, scale, values = builder.bitcast(first, _VECTOR.as_pointer()), _VECTOR(None), _VECTOR(None)
        for lane in range(4):
            scale = builder.insert_element(scale, arguments[2], ir.IntType(32)(lane))
            values = builder.insert_element(values, builder.extract_value(arguments[3], lane), ir.IntType(32)(lane))
        product = builder.fmul(scale, values, flags=["contract"])
        builder.store(builder.fadd(builder.load(address, align=8), product, flags=["contract"]), address, align=8)

    return types.void(array.copy(layout="C"), types.intp, types.float64, quad), generate


# add_scaled(array, start, scale, quad) does array.flat[start : start + 4] += scale * quad, to a contiguous array.
add_scaled: Any = intrinsic(_add_scaled)
