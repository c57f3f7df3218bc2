"""From a filter's settings to the filter that the engine runs."""

from collections.abc import Collection

from stbfilter.config.filters import USUAL_MIN_COVERAGE, FilterConfig
from stbfilter.engine.cuts import Rule
from stbfilter.engine.examples import ClipExample, ClipFilter, PictureExample, PictureFilter


def engine_filter(
    config: FilterConfig, example: PictureExample | ClipExample
) -> PictureFilter | ClipFilter:
    channels = None if config.channels is None else frozenset(config.channels)
    if isinstance(example, ClipExample):
        return ClipFilter(config.name, example, config.sensitivity, channels, config.independent)
    return PictureFilter(config.name, example, config.measure(), channels)


def engine_rules(configs: Collection[FilterConfig]) -> dict[str, Rule]:
    """By filter, for those that have any."""
    enders, rules = {config.until for config in configs if config.enabled}, {}
    for config in configs:
        usual = USUAL_MIN_COVERAGE if config.is_titles or config.name in enders else 0.0
        min_coverage = usual if config.min_coverage is None else config.min_coverage
        if any(rule := Rule(min_coverage, config.cooldown_s, config.until, config.is_titles)):
            rules[config.name] = rule
    return rules
