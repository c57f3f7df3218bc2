import math

import pytest

from stbfilter.errors import UsageError
from stbfilter.filtering.measure import Measure, preset


@pytest.mark.parametrize(
    "weights, radius, cause",
    [
        ({"markov": 1}, 1, "'markov' cannot be weighted"),
        ({"layout": -1}, 1, "weight of layout"),
        ({"layout": math.nan}, 1, "weight of layout"),
        ({"layout": 0}, 1, "every weight is 0"),
        ({}, 1, "every weight is 0"),
        ({"layout": 1}, 0, "radius"),
        ({"layout": 1}, math.inf, "radius"),
    ],
)
def test_a_measure_that_is_no_metric_range_is_refused(weights, radius, cause):
    with pytest.raises(UsageError, match=cause):
        Measure(weights, radius)


@pytest.mark.parametrize("match", ["copy", "similar"])
def test_sensitivities_widen_the_radius(match):
    assert preset(match, "strict").radius < preset(match).radius < preset(match, "loose").radius
