"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., object])

as_int = cast(Callable[[object], int], np.int64)
"""Widen an array's element inside a kernel, where `int` would leave it narrow or unsigned."""


def kernel(function: Function) -> Function:
    """Compile on first use and keep the code on disk. A kernel runs without the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A small step of other kernels, too hot to pay for a call."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))


def borrowing_kernel(function: Function) -> Function:
    """A kernel that makes no arrays, so neither it nor its steps need count references to them."""
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
    return cast(Function, compile_(function))
