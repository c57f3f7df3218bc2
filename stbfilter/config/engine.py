"""From a filter's settings to the filter that the engine runs."""

from stbfilter.config.filters import FilterConfig
from stbfilter.engine.examples import ClipExample, ClipFilter, PictureExample, PictureFilter


def engine_filter(
    config: FilterConfig, example: PictureExample | ClipExample
) -> PictureFilter | ClipFilter:
    channels = None if config.channels is None else frozenset(config.channels)
    if isinstance(example, ClipExample):
        return ClipFilter(config.name, example, config.sensitivity, channels, config.independent)
    return PictureFilter(config.name, example, config.measure(), channels)
