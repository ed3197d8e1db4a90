"""Compiles, caches and registers numba kernels."""

import hashlib
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

import alphalode_factors
from alphalode_factors.engine.kernels.columns import KERNEL_SIGNATURE

F = TypeVar("F", bound=Callable[..., Any])
# (out, x, y, z, rows, params, scratch): columns of one tile or one block of days, and the operator's parameters.
type Kernel = Callable[[Any, Any, Any, Any, int, Any, Any], None]

# numba checks only the file that defines a function, and would keep code that inlined an edited helper or constant.
_SOURCES = (Path(alphalode_factors.__file__), *sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.blake2b(b"".join(map(Path.read_bytes, _SOURCES)), digest_size=6).hexdigest()
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_compile_lock = threading.Lock()

KERNELS: dict[str, Kernel] = {}


def _compile_cached(compiler: Callable[..., Any], function: Callable[..., Any], name: str) -> Any:
    function.__qualname__ = f"{name}_{_DIGEST}"
    try:
        return compiler(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No cache directory is writable.
        return compiler(**_OPTIONS)(function)


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Register a small helper that is inlined into kernels."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


def jit_function[F: Callable[..., Any]](function: F) -> F:
    """Register a large helper that kernels call."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def jit_entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile a serial function for Python to call. It releases the GIL and allocates nothing."""
    return cast(F, _compile_cached(partial(numba.njit, nogil=True), function, function.__name__))


def register_kernel(name: str) -> Callable[[Kernel], Kernel]:
    """Register the kernel of the operator `name`. It is compiled when a factor first uses it."""

    def register_function(function: Kernel) -> Kernel:
        KERNELS[name] = function
        return function

    return register_function


@cache
def _compile_kernel(name: str) -> Any:
    return _compile_cached(partial(numba.cfunc, KERNEL_SIGNATURE), KERNELS[name], name)


def get_kernel_address(name: str) -> int:
    with _compile_lock:
        return int(_compile_kernel(name).address)
