"""The type of a progress callback."""

from collections.abc import Callable

Advance = Callable[[float], None]
