"""The settings of a filter."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stbfilter.config.loader import Model
from stbfilter.config.values import (
    AnyCase,
    FilePath,
    Name,
    Names,
    Seconds,
)
from stbfilter.filtering.measure import Measure, preset

MAX_FILTERS = 50_000

Descriptor = Literal["layout", "scalable_color", "color_structure", "edge_histogram"]
Weights = dict[Descriptor, Annotated[float, Field(ge=0, le=1000)]]


class FilterSettings(Model):
    """What can be set on a filter, apart from its name and its example."""

    match: Annotated[Literal["copy", "similar"], AnyCase] = "copy"
    sensitivity: Annotated[Literal["strict", "normal", "loose"], AnyCase] = "normal"
    weights: Weights | None = None
    radius: float | None = Field(default=None, gt=0, le=1_000_000)
    descriptor: Annotated[Literal["layout", "markov"], AnyCase] = "layout"
    channels: Names | None = None
    """None means every channel."""
    before_s: Seconds = Field(default=5, validation_alias="before", le=600)
    after_s: Seconds = Field(default=5, validation_alias="after", le=86400)
    record: bool = True
    enabled: bool = True

    @model_validator(mode="after")
    def _weights_are_usable(self) -> Self:
        if self.weights is not None and not any(self.weights.values()):
            raise ValueError("at least one weight must be above 0")
        if self.weights is not None and self.radius is None:
            raise ValueError("weights need a radius: the largest weighted distance that matches")
        return self

    def measure(self) -> Measure:
        """How a picture filter compares pictures."""
        usual = preset(self.match, self.sensitivity)
        weights = {str(name): w for name, w in (self.weights or usual.weights).items() if w}
        return Measure(weights, self.radius or usual.radius)


class FilterConfig(FilterSettings):
    name: Name = ""
    """Empty only until `load_config` has named the filter after its file."""
    image: FilePath | None = None
    clip: FilePath | None = None

    @model_validator(mode="after")
    def _has_one_example(self) -> Self:
        if (self.image is None) == (self.clip is None):
            raise ValueError("a filter needs either 'image' or 'clip', and not both")
        if self.clip and (self.match != "copy" or self.radius):
            raise ValueError("match, weights and radius are for an image; a clip takes sensitivity")
        if self.image and self.descriptor != "layout":
            raise ValueError("descriptor is for a clip; an image takes match or weights")
        return self

    @property
    def kind(self) -> Literal["image", "clip"]:
        return "clip" if self.clip else "image"

    @property
    def example(self) -> Path:
        example = self.clip or self.image
        assert example is not None
        return example
