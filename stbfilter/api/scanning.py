"""Finding pictures, clips and sounds in files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Literal

lazy from platformdirs import user_cache_path
lazy from pydantic import ValidationError

from stbfilter.api.feedback import Feedback
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.scan.airing import ScannedAiring
lazy from stbfilter.config.engine import engine_filter
lazy from stbfilter.config.filters import FilterConfig
lazy from stbfilter.config.folders import (
    MAX_EXAMPLES,
    MAX_SOURCES,
    NOUNS,
    Contents,
    FolderListing,
    filter_names,
    list_folder,
)
lazy from stbfilter.config.loader import explain
lazy from stbfilter.descriptors.blank import BlankError
lazy from stbfilter.engine.cuts import Padding
lazy from stbfilter.engine.examples import ClipDescriptor, Filter
lazy from stbfilter.filtering.measure import Sensitivity
lazy from stbfilter.media.cache import ExampleCache
lazy from stbfilter.media.examples import load_example
lazy from stbfilter.media.kinds import Kind
lazy from stbfilter.media.parallel import attempts
lazy from stbfilter.scan.jobs import ScanJob, run_here, run_on_cluster, run_on_cores
lazy from stbfilter.scan.recordings import publish, staging_in

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
"""Files and folders, or one of them."""


def scan(
    sources: Paths,
    *,
    clips: Paths = (),
    images: Paths = (),
    sounds: Paths = (),
    match: Literal["copy", "similar"] = "copy",
    sensitivity: Sensitivity = "normal",
    descriptor: ClipDescriptor = "layout",
    independent: bool = False,
    record: str | os.PathLike[str] | None = None,
    before_s: float = 5,
    after_s: float = 5,
    exhaustive: bool = False,
    jobs: int = 1,
    cluster: str | None = None,
    feedback: Feedback | None = None,
) -> list[ScannedAiring]:
    """Every airing of the examples, in the order of the sources and then of time.

    The options are those of `stbfilter scan`. Raises StbfilterError.
    """
    if cluster and jobs > 1:
        raise UsageError("jobs and cluster both spread the work; give one of them")
    feedback = feedback or Feedback()
    shared = {"sensitivity": sensitivity, "before": before_s, "after": after_s}
    settings: dict[Kind, dict[str, Any]] = {
        "image": shared | {"match": match},
        "clip": shared | {"descriptor": descriptor, "independent": independent},
        "sound": shared | {"independent": independent},
    }
    filters = example_filters({"image": images, "clip": clips, "sound": sounds}, settings, feedback)
    paths = source_files(sources, feedback)
    if not (filters and paths):
        return []
    found = []
    with ExitStack() as stack:
        padding = Padding(before_s, after_s)
        staging = stack.enter_context(staging_in(Path(record), padding)) if record else None
        job = ScanJob(filters, exhaustive, staging)
        advance = stack.enter_context(feedback.progress("Scanning", len(paths)))
        if cluster:
            outcomes = run_on_cluster(job, paths, advance, cluster)
        elif min(jobs, len(paths)) > 1:
            outcomes = run_on_cores(job, paths, advance, jobs)
        else:
            outcomes = run_here(job, paths, advance)
        for path, outcome in zip(paths, stack.enter_context(closing(outcomes)), strict=True):
            if isinstance(outcome, StbfilterError):
                feedback.failed(outcome)
                continue
            airings = publish(path, outcome, Path(record) if record else None)
            feedback.scanned(path, airings)
            found += airings
    return found


def example_filters(
    examples: Mapping[Kind, Paths], settings: Mapping[Kind, dict[str, Any]], feedback: Feedback
) -> list[Filter]:
    """A filter for each file that can be used, with the settings of its kind."""
    given = {kind: _paths(paths) for kind, paths in examples.items()}
    if not (named := {path for paths in given.values() for path in paths}):
        raise UsageError("there is nothing to look for; give a clip, an image or a sound")
    return list(_filters(_configs(given, settings, feedback), named, feedback))


def source_files(sources: Paths, feedback: Feedback) -> list[Path]:
    """Those that are named, and those in the folders that are, each once."""
    listings = {path: _listed(path, "source", MAX_SOURCES, feedback) for path in _paths(sources)}
    return list(dict.fromkeys(top / file for top, one in listings.items() for file in one.files))


def _paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [*map(Path, given)]


def _listed(path: Path, contents: Contents, limit: int, feedback: Feedback) -> FolderListing:
    listing = list_folder(path, contents, limit)
    for error in listing.errors:
        feedback.failed(error)
    if not (listing.files or listing.errors):
        feedback.failed(
            StbfilterError(f"{path} holds no {NOUNS[contents]}; name a folder that does")
        )
    return listing


def _configs(
    given: Mapping[Kind, list[Path]], settings: Mapping[Kind, dict[str, Any]], feedback: Feedback
) -> list[FilterConfig]:
    """Examples may share a name, such as an advert and its end card. None is taken twice."""
    configs = {}
    for kind, paths in given.items():
        for path in paths:
            try:
                usual = FilterConfig.model_validate(settings[kind] | {kind: "example"})
            except ValidationError as invalid:
                raise UsageError(explain(invalid.errors()[0], FilterConfig)) from None
            files = _listed(path, kind, MAX_EXAMPLES, feedback).files
            for file, name in filter_names(path, files).items():
                config = usual.model_copy(update={"name": name, kind: path / file})
                configs[kind, os.path.realpath(config.example)] = config
    return list(configs.values())


def _filters(configs: list[FilterConfig], named: set[Path], feedback: Feedback) -> Iterator[Filter]:
    cache_dir, blanks = user_cache_path("stbfilter"), 0
    outcomes = attempts(lambda config: load_example(config.spec, cache_dir), configs)
    with feedback.progress("Reading examples", len(configs)) as advance:
        for config, outcome in zip(configs, outcomes, strict=True):
            if isinstance(outcome, BlankError) and config.example not in named:
                blanks += 1
                feedback.skipped(outcome)  # a folder of frames often has a black one
            elif isinstance(outcome, StbfilterError):
                feedback.failed(outcome)
            else:
                yield engine_filter(config, outcome)
            advance(1)
    ExampleCache(cache_dir).prune()
    if blanks and blanks == len(configs):
        feedback.failed(StbfilterError("every example is blank, so there is nothing to look for"))
