"""What a picture filter accepts: a weighted sum of distances, and a radius (Falchi, eq. 3)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from stbfilter.descriptors.metrics import METRICS
from stbfilter.errors import UsageError

Match = Literal["copy", "similar"]
Sensitivity = Literal["strict", "normal", "loose"]


@dataclass(frozen=True)
class Measure:
    """A frame passes if the sum of weight x distance is at most the radius.

    Distances are in the paper's units; for the layout, LAYOUT_NORM is 1.
    """

    weights: Mapping[str, float]
    radius: float

    def __post_init__(self) -> None:
        for name, weight in self.weights.items():
            if name not in METRICS:
                raise UsageError(f"{name!r} cannot be weighted; choose from {', '.join(METRICS)}")
            if not 0 <= weight < math.inf:
                raise UsageError(f"the weight of {name} is {weight}; it must be 0 or more")
        if not any(self.weights.values()):
            raise UsageError("every weight is 0; give at least one descriptor a weight")
        if not 0 < self.radius < math.inf:
            raise UsageError(f"the radius is {self.radius}; it must be more than 0")

    def __hash__(self) -> int:
        return hash((frozenset(self.weights.items()), self.radius))


_WEIGHTS = {
    "copy": {"layout": 1.0},
    "similar": {"scalable_color": 1 / 200, "color_structure": 1 / 3, "edge_histogram": 1 / 10},
}
_RADII = {
    "copy": {"strict": 0.5, "normal": 0.65, "loose": 0.78},
    "similar": {"strict": 1.75, "normal": 2.75, "loose": 3.75},
}


def preset(match: Match, sensitivity: Sensitivity = "normal") -> Measure:
    """`copy` finds the example itself, altered or not; `similar` finds what looks like it."""
    return Measure(dict(_WEIGHTS[match]), _RADII[match][sensitivity])
