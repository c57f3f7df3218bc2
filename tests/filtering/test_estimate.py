import numpy as np
import pytest

from stbfilter.descriptors.catalog import DESCRIPTION
from stbfilter.filtering.estimate import estimated_cost, pivot_rate
from stbfilter.filtering.index import FilterIndex
from stbfilter.filtering.measure import Measure, preset
from stbfilter.filtering.stream import StreamFilter
from tests.support.pivoted import drifting, pivoted


def test_the_pivot_rate_counts_a_pivot_that_was_lost():
    descriptions = np.zeros(11, DESCRIPTION)
    descriptions["layout"][5:] = 200
    frames = np.delete(pivoted(descriptions), 5)
    assert (pivot_rate(frames, "layout"), pivot_rate(frames, "scalable_color")) == (0.2, 0.1)


@pytest.mark.parametrize("measure", [preset("similar"), Measure({"color_structure": 1}, 8)])
def test_the_estimate_is_near_the_measured_cost(measure):
    descriptions = drifting(0, 1000, scenes=50)
    frames, costs = pivoted(descriptions), []
    for i in range(0, 1000, 50):
        stream = StreamFilter(FilterIndex([(descriptions[i : i + 1], measure)]), pivots=1)
        stream.feed(frames)
        costs.append(stream.counts.cost)
    assert estimated_cost(frames, measure) == pytest.approx(np.mean(costs), rel=0.25)


def test_flat_frames_give_no_estimate():
    descriptions = np.zeros(5, DESCRIPTION)
    descriptions["flat"] = True
    assert estimated_cost(pivoted(descriptions), preset("copy")) is None
    assert pivot_rate(pivoted(descriptions), "layout") is None
