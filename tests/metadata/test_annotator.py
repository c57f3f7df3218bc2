import pytest

from stbfilter.descriptors.distance import distances, points_of
from stbfilter.descriptors.metrics import METRICS, UNITS
from stbfilter.metadata.annotator import Annotator
from stbfilter.metadata.sframe import THRESHOLDS
from tests.support.pivoted import drifting, pivoted


@pytest.mark.parametrize("metric, name", list(enumerate(METRICS)))
@pytest.mark.parametrize("k", [1, 4])
def test_a_frame_beyond_the_threshold_is_the_next_pivot(metric, name, k):
    descriptions = drifting(0, 200)
    points, pivots = points_of(descriptions), []
    for i, frame in enumerate(pivoted(descriptions, Annotator(pivots=k))):
        count = frame["pivot_count"][metric]
        if descriptions[i]["flat"]:
            assert count == 0
            continue
        if (
            not pivots
            or distances(name, points[i], points[pivots[0]]) > THRESHOLDS[name] * UNITS[name]
        ):
            pivots.insert(0, i)
        assert (frame["pivot_name"][metric, :count] >> 32).tolist() == pivots[:k]
        expected = distances(name, points[i], points[pivots[:k]])
        assert frame["pivot_distance"][metric, :count].tolist() == expected.tolist()
    assert 5 < len(pivots) < 150


def test_pivots_with_one_number_and_other_values_have_other_names():
    first, second = (pivoted(drifting(seed, 1))["pivot_name"][0, :, 0] for seed in (1, 2))
    assert (first >> 32 == second >> 32).all()
    assert (first != second).all()


def test_the_sequence_wraps():
    annotator = Annotator()
    annotator._sequence = 2**32 - 2
    assert pivoted(drifting(0, 4), annotator)["sequence"].tolist() == [2**32 - 2, 2**32 - 1, 0, 1]
