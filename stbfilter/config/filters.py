"""The settings of a filter."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from stbfilter.config.loader import Model
from stbfilter.config.values import (
    AnyCase,
    FilePath,
    Name,
    Names,
    OneOrMany,
    Seconds,
)
from stbfilter.filtering.measure import Measure, preset
from stbfilter.media.kinds import KINDS, ExampleSpec, Kind

MAX_FILTERS = 50_000
MAX_TAGS = 32

Descriptor = Literal["layout", "scalable_color", "color_structure", "edge_histogram"]
Tags = Annotated[tuple[Name, ...], OneOrMany, Field(max_length=MAX_TAGS)]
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
    independent: bool = False
    """It does not compete with other filters for an airing."""
    tags: Tags = ()
    """Names by which events and reports are selected and grouped."""
    alarm: bool = False
    """Its example is a fault, such as a slate: an airing raises an alarm."""
    in_s: Seconds | None = Field(default=None, validation_alias="in")
    """This and `out_s` bound the part of the example to keep. None leaves out a master's leader."""
    out_s: Seconds | None = Field(default=None, validation_alias="out")

    @model_validator(mode="after")
    def _points_are_in_order(self) -> Self:
        if self.out_s is not None and self.out_s <= (self.in_s or 0):
            raise ValueError("'out' must be later than 'in'; both count from the example's start")
        return self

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


class FolderMember(NamedTuple):
    """Where a filter that stands for one file of a folder comes from."""

    folder: Path
    name: str
    """The file's own part of the filter's name."""
    lost_with: Path | None
    """The folder that is now empty or unreadable, if the file is only remembered."""


class FilterConfig(FilterSettings):
    """A filter as the configuration or the panel gives it."""

    name: Name = ""
    """Empty only until `load_config` has named the filter after its file."""
    image: FilePath | None = None
    clip: FilePath | None = None
    sound: FilePath | None = None

    _member: FolderMember | None = None

    @model_validator(mode="after")
    def _has_one_example(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError("a filter needs either 'image', 'clip' or 'sound', and only one")
        if not self.image and (self.match != "copy" or self.radius):
            raise ValueError(
                f"match, weights and radius are for an image; a {self.kind} takes sensitivity"
            )
        if self.image and self.descriptor != "layout":
            raise ValueError("descriptor is for a clip; an image takes match or weights")
        if self.sound and self.descriptor != "layout":
            raise ValueError("descriptor is for a clip; a sound takes sensitivity")
        if self.image and (self.in_s, self.out_s) != (None, None):
            raise ValueError("'in' and 'out' are for a clip or a sound; remove them")
        return self

    @property
    def kind(self) -> Kind:
        return next(kind for kind in KINDS if getattr(self, kind))

    @property
    def example(self) -> Path:
        return getattr(self, self.kind)

    @property
    def member(self) -> FolderMember | None:
        return self._member

    @property
    def spec(self) -> ExampleSpec:
        return ExampleSpec(self.kind, self.example, self.descriptor, self.in_s, self.out_s)
