"""The descriptors whose distances are metrics, which pivots and filters are built on."""

from stbfilter.descriptors.catalog import CATALOG

UNITS = {each.name: each.unit for each in CATALOG if each.unit}
"""The integer distance that stands for a distance of 1 in the units of Falchi's paper."""

METRICS = tuple(UNITS)
"""Arrays with one entry a descriptor are in this order."""

LAYOUT, SCALABLE_COLOR, COLOR_STRUCTURE, EDGE_HISTOGRAM = range(len(METRICS))
METRIC_COUNT = len(METRICS)
