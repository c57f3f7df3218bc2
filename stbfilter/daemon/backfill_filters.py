"""Which filters can search the history, and what about them calls for a new search."""

import hashlib
import json

from stbfilter.engine.examples import ClipFilter, Filter
from stbfilter.engine.filterset import FilterSet
from stbfilter.history.search import can_search, need_of
from stbfilter.storage.afterwards import Sought


def searchable(filters: FilterSet) -> list[Filter]:
    clips = (definition for each in filters.clips for definition, _ in each.numbered.values())
    every: list[Filter] = [*filters.pictures.definitions, *clips]
    return [each for each in every if can_search(each)]


def sought_of(definition: Filter) -> Sought:
    if isinstance(definition, ClipFilter):
        told = f"{definition.example.digest} {definition.sensitivity} {definition.independent}"
    else:
        told = f"{definition.example.views['layout'].tobytes().hex()} {definition.measure}"
    channels = None if definition.channels is None else json.dumps(sorted(definition.channels))
    return Sought(hashlib.sha256(told.encode()).hexdigest()[:16], need_of(definition), channels)
