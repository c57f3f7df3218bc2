"""The settings of a filter."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from stbfilter.config.loader import Model
from stbfilter.config.suggestions import MAX_SUGGESTIONS, suggestion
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
LONGEST_PADDING_S = 60
"""A filter that records more than this after a match records a programme."""
USUAL_MIN_COVERAGE = 0.7
"""For a programme's titles and credits."""
NO_CAP = "'until' needs 'after': the longest that it may record, such as 1h"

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
    until: Name | None = None
    """The filter whose next airing ends the recording. `after_s` is then the cap."""
    min_coverage: float | None = Field(default=None, ge=0, le=1)
    """How much of a clip must air for it to count. None is 0.7 for titles and credits, else 0."""
    cooldown_s: Seconds = Field(default=0, validation_alias="cooldown", le=366 * 86400)
    """For this long after an airing that counts, no other does, on any channel."""
    edl: bool = False
    """Write a list of the adverts beside each recording, for players to skip them."""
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

    @property
    def is_titles(self) -> bool:
        """Whether it records the programme that follows its example."""
        return self.record and (self.until is not None or self.after_s > LONGEST_PADDING_S)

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
        if self.image and self.min_coverage:
            raise ValueError("min_coverage is for a clip or a sound; remove it")
        return self

    @model_validator(mode="after")
    def _until_has_a_cap(self) -> Self:
        if self.until and "after_s" not in self.model_fields_set:
            raise ValueError(NO_CAP)
        if self.until and self.until == self.name:
            raise ValueError("'until' must name another filter, such as one for the credits")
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


def unknown_enders(filters: Collection[FilterConfig], names: Collection[str]) -> list[str]:
    """A message for each filter that an `until` names but that does not exist."""
    known = set(names)
    unknown = {one.until: one.name for one in filters if one.until and one.until not in known}
    return [
        f"the filter '{user}' records until the filter '{name}', which does not exist"
        + (suggestion(name, known) if count < MAX_SUGGESTIONS else "")
        for count, (name, user) in enumerate(unknown.items())
    ]
