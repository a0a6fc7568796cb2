"""Lets a kernel call a function of Python's from one text to another. That takes the GIL."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from solar_stream.kernels.jit import external, kernel
from solar_stream.kernels.strings import Text

_take_gil, _give_gil = external("PyGILState_Ensure", 0), external("PyGILState_Release", 1)
_call, _drop = external("PyObject_CallOneArg", 2), external("Py_DecRef", 1)
_make_str = external("PyUnicode_FromKindAndData", 3)
_length, _read_str = external("PyUnicode_GetLength", 1), external("PyUnicode_AsUCS4", 4)


def _reraise(_: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        context.call_conv.return_exc(builder)
        builder.position_at_end(builder.append_basic_block())
        return context.get_dummy_value()

    return types.void(), generate


_raise: Any = intrinsic(_reraise)
"""End the kernel and its callers with the exception that Python has set."""


@kernel
def ask(function: int, question: Text) -> Text:
    """Call the function that has this `id`. Any exception reaches the kernel's caller."""
    gil = _take_gil()
    given = _make_str(question.itemsize, np.int64(question.ctypes.data), len(question))
    returned = _call(function, given) if given else 0
    _drop(given)
    size = _length(returned) if returned else -1
    answer = np.empty(max(size, 0), np.uint32)
    if size > 0:
        _read_str(returned, np.int64(answer.ctypes.data), size, 0)
    _drop(returned)
    _give_gil(gil)
    if size < 0:
        _raise()
    return answer
