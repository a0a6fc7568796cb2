"""Lets one kernel call another by its address.

numba copies a callee into its caller, and optimises it again there. With kernels six deep, that
more than doubles the time to compile them. A long kernel gains nothing from being copied.
"""

import copy
import dis
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from llvmlite import binding
from numba.core.imputils import user_function

from solar_stream.util import hashing

_LONG = 600  # Bytes of bytecode.


class _Callee(NamedTuple):
    """Calling it makes a kernel's address known, which numba does before it loads a caller."""

    module: str
    name: str
    arguments: tuple[Any, ...]

    @property
    def symbol(self) -> str:
        """Unlike numba's own, it is the same in every process."""
        return f"{self.module}.{self.name}.{hashing.key(repr(self.arguments)):x}"

    def __call__(self) -> None:
        dispatcher = getattr(import_module(self.module), self.name)
        dispatcher.compile(self.arguments)
        result = dispatcher.overloads[self.arguments]
        address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        binding.add_symbol(self.symbol, address)


def _is_long(function: Any) -> bool:
    """One with no loop may be the body of a caller's loop, which a call would keep scalar."""
    loops = any(each.opname == "FOR_ITER" for each in dis.get_instructions(function))
    return loops and len(function.__code__.co_code) >= _LONG


def link(dispatcher: Any) -> None:
    """Take over how other kernels call this one."""
    dispatcher.get_overload = partial(_implementation, dispatcher)


def _implementation(dispatcher: Any, arguments: tuple[Any, ...]) -> object:
    """Register the code that calls one of a kernel's signatures, and return its key."""
    function, result = dispatcher.py_func, dispatcher.overloads[tuple(arguments)]
    key = _Callee(function.__module__, function.__qualname__, tuple(arguments))
    description, libraries, needed = result.fndesc, [result.library], result.reload_init or ()
    if _is_long(function) and key.name.isidentifier():
        key()
        description, libraries, needed = copy.copy(description), [], [key]
        description.mangled_name = key.symbol
    usual = user_function(description, libraries)

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.active_code_library._reload_init.update(needed)
        context.add_linking_libs(libraries)
        return usual(context, builder, signature, values)

    result.target_context.insert_func_defn([(call, key, usual.signature)])
    return key
