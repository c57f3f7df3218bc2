"""The one way in which kernels are compiled."""

import logging
from collections.abc import Callable
from functools import cache
from typing import cast

import numba
import numpy as np

as_int = cast(Callable[[object], int], np.int64)
"""Widen an array's element inside a kernel, where `int` would leave it narrow or unsigned."""


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use and keep the code on disk. A kernel runs without the GIL."""
    return _cached(function)


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """A small step of other kernels, too hot to pay for a call."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))


def borrowing_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """A kernel that makes no arrays, so neither it nor its steps need count references to them."""
    return _cached(function, _nrt=False)


def _cached[Function: Callable[..., object]](function: Function, **options: bool) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # a read-only install, and a user with no home
        _warn_of_no_cache()
    return cast(Function, compiled)


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "compiled code cannot be kept, so every start is slow; "
        "set NUMBA_CACHE_DIR to a folder that this user can write"
    )
