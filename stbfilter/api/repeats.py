"""What aired more than once, in files or in a receiver's history."""

from collections import defaultdict
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
lazy from collections.abc import Callable

from stbfilter.api.feedback import Feedback
from stbfilter.api.scanning import Paths, source_files
from stbfilter.errors import StbfilterError, UsageError
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.daemon.discover_jobs import all_repeats
lazy from stbfilter.engine.filterset import FilterSet
lazy from stbfilter.media.parallel import attempts
lazy from stbfilter.repeats.reel import Reel, ReelWinder
lazy from stbfilter.repeats.reels import repeats_in
lazy from stbfilter.scan.reading import read_file


@dataclass(frozen=True, slots=True)
class RepeatedAiring:
    """One airing of a repeat, in a file or on a channel."""

    repeat: int
    """Shared by all its airings."""
    start: float
    end: float
    """In seconds from the start of a file; on a channel, Unix times."""
    source: Path | None = None
    program: int | None = None
    """None unless the source is a transport stream."""
    channel: str | None = None


def find_repeats(
    sources: Paths = (),
    *,
    config: str | PathLike[str] | None = None,
    feedback: Feedback | None = None,
) -> list[RepeatedAiring]:
    """The airings of each repeat in turn, starting with the one that aired most often.

    Give either files and folders, or a receiver's configuration file. Raises StbfilterError.
    """
    if bool(sources) == bool(config):
        raise UsageError("give either the files to go through, or a receiver's configuration")
    return _in_history(Path(config)) if config else _in_files(sources, feedback or Feedback())


def _in_history(path: Path) -> list[RepeatedAiring]:
    config = load(path, Config)
    return [
        RepeatedAiring(number, *spell.seconds, channel=spell.channel)
        for number, spells in all_repeats(config.state_dir, config.history_dir).items()
        for spell in sorted(spells, key=lambda spell: spell.first)
    ]


def _in_files(sources: Paths, feedback: Feedback) -> list[RepeatedAiring]:
    paths = source_files(sources, feedback)
    origins: dict[str, tuple[Path, int | None]] = {}
    reels: dict[str, Reel] = {}
    with feedback.progress("Describing", len(paths)) as advance:
        outcomes = attempts(lambda path: _reels_of(path, advance), paths)
        for path, outcome in zip(paths, outcomes, strict=True):
            if isinstance(outcome, StbfilterError):
                feedback.failed(outcome)
                continue
            for program, reel in outcome:
                key = f"{len(reels):09}"  # sorts as the sources do
                origins[key], reels[key] = (path, program), reel
    return [
        RepeatedAiring(
            number, max(spell.seconds[0], 0.0), spell.seconds[1], *origins[spell.channel]
        )
        for number, spells in enumerate(repeats_in(reels), 1)
        for spell in spells
    ]


def _reels_of(path: Path, advance: Callable[[float], None]) -> list[tuple[int | None, Reel]]:
    winders: defaultdict[object, ReelWinder] = defaultdict(ReelWinder)
    numbers = {}
    for stretch in read_file(path, FilterSet(described=("layout", "sound")), advance=advance):
        winders[stretch.programme].feed(stretch.frames)
        numbers[stretch.programme] = stretch.number
    return [(numbers[key], winder.reel()) for key, winder in winders.items()]
