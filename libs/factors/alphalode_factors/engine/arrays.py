"""Array types and aligned allocation for the kernels."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from alphalode_factors.engine.kernels.columns import ROW_BYTES
from alphalode_factors.engine.kernels.lanes import WIDTH

T = TypeVar("T")
type Floats = NDArray[np.float64]
type Indices = NDArray[np.signedinteger[Any]]
type Ranks = NDArray[np.uint16]  # twice the daily rank, on a grid; 0 is missing


class stable_cached_property(cached_property[T]):
    """A cached property that keeps its first value, so a thread that loses a race cannot free an array that a kernel
    is reading.
    """

    def __get__(self, instance: Any, owner: Any = None) -> T:  # type: ignore[override]
        return cast(T, self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance)))


def allocate_lanes(*shape: int, dtype: DTypeLike = np.float64, fill: float | None = None) -> NDArray[Any]:
    """Return an array of `shape` plus a last axis of WIDTH lanes, with rows aligned to cache lines."""
    size = int(np.prod(shape)) * WIDTH * np.dtype(dtype).itemsize
    raw = np.empty(size + ROW_BYTES, np.uint8)
    padding = -get_address(raw) % ROW_BYTES
    array = raw[padding : padding + size].view(dtype).reshape(*shape, WIDTH)
    if fill is not None:
        array.fill(fill)
    return array


def get_address(array: NDArray[Any]) -> int:
    """Return the address of `array`. The caller must keep the array alive while a kernel uses the address."""
    return array.ctypes.data


def get_addresses(arrays: Iterable[NDArray[Any]]) -> Indices:
    return np.array([get_address(array) for array in arrays], np.int64)


def compute_offsets(counts: NDArray[Any]) -> Indices:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def argsort_stable(keys: Indices) -> Indices:
    """Return the stable sort order of `keys`.

    Small keys are cast to 16 bits, which numpy radix-sorts in linear time.
    """
    return np.argsort(keys.astype(np.uint16) if keys.max(initial=0) < 1 << 16 else keys, kind="stable")
