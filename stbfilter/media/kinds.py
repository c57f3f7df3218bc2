"""The kinds of example. Importing this loads no decoder."""

from pathlib import Path
from typing import Literal, NamedTuple

from stbfilter.engine.examples import ClipDescriptor

Kind = Literal["image", "clip", "sound"]
KINDS: tuple[Kind, ...] = ("image", "clip", "sound")


class ExampleSpec(NamedTuple):
    """All that decides how an example is described."""

    kind: Kind
    path: Path
    descriptor: ClipDescriptor = "layout"
    in_s: float | None = None
    """This and `out_s` bound the part to keep. None leaves out a master's leader or trailer."""
    out_s: float | None = None


class Kept(NamedTuple):
    """The part of a clip's or a sound's file that is looked for."""

    start_s: float
    end_s: float
