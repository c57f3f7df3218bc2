"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the code on disk. A kernel runs without the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A small step of other kernels, too hot to pay for a call."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
