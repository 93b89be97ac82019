"""What compiled code needs to work on bare memory. None of it can be called from Python."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from structrl.arithmetic import intrinsic


@intrinsic
def pointer(_typing: Any, address: Any, kind: Any) -> Any:
    """`pointer(address, np.float32)` can be indexed, with no check of bounds."""
    result = types.CPointer(kind.instance_type)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(types.int64, kind), generate


@intrinsic
def scratch(_typing: Any, size: Any, kind: Any) -> Any:
    """A pointer to `size` numbers on the stack, which the compiler knows nothing else to share."""

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        item = context.get_data_type(kind.instance_type)
        return cgutils.alloca_once(builder, item, size.literal_value)

    return types.CPointer(kind.instance_type)(size, kind), generate


@intrinsic
def call(_typing: Any, _address: Any, arguments: Any) -> Any:
    """Call the C function at an address, which takes a tuple's int64s and returns one."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        whole = context.get_value_type(types.int64)
        kind = ir.FunctionType(whole, [whole] * len(arguments))
        function = builder.inttoptr(values[0], kind.as_pointer())
        return builder.call(function, cgutils.unpack_tuple(builder, values[1]))

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), generate
