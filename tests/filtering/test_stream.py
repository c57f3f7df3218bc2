import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stbfilter.descriptors.catalog import DESCRIPTION
from stbfilter.descriptors.distance import distances, points_of
from stbfilter.descriptors.metrics import METRICS, UNITS
from stbfilter.filtering.index import FilterIndex
from stbfilter.filtering.measure import Measure, preset
from stbfilter.filtering.stream import StreamFilter
from stbfilter.metadata.annotator import Annotator
from stbfilter.metadata.sframe import PRESENT, THRESHOLDS
from tests.support.pivoted import drifting, pivoted

TYPICAL = {"layout": 0.5, "scalable_color": 200, "color_structure": 3, "edge_histogram": 5}
PAPER = Measure({name: 1 / TYPICAL[name] for name in METRICS[1:]}, 3)

measures = st.builds(
    lambda shares, radius: Measure(
        {name: share / TYPICAL[name] for name, share in shares.items()},
        radius * sum(shares.values()),
    ),
    st.dictionaries(st.sampled_from(METRICS), st.floats(0.001, 10), min_size=1),
    st.floats(0.01, 4),
)


def queries_from(descriptions, rng, choices, count=40):
    return [
        (descriptions[rng.integers(0, len(descriptions), rng.integers(1, 5))], rng.choice(choices))
        for _ in range(count)
    ]


def exhaustive(queries, frames):
    return StreamFilter(FilterIndex(queries, exhaustive=True)).feed(frames).tolist()


def pruned(queries, frames, pivots=1):
    return StreamFilter(FilterIndex(queries), pivots).feed(frames).tolist()


@given(st.integers(0, 999), st.lists(measures, min_size=1, max_size=3))
def test_exhaustive_results_are_equation_3(seed, choices):
    descriptions = drifting(seed, 40)
    queries = queries_from(descriptions, np.random.default_rng(seed), choices, 6)
    points = points_of(descriptions)
    expected = np.full((40, 6), np.inf)
    for number, (views, measure) in enumerate(queries):
        total = sum(
            weight * distances(name, points[:, None], points_of(views)) / UNITS[name]
            for name, weight in measure.weights.items()
        )
        expected[:, number] = total.min(axis=1) / measure.radius
    expected[descriptions["flat"]] = np.inf
    frame, query, ratio = zip(*exhaustive(queries, pivoted(descriptions)), strict=True)
    assert np.column_stack([frame, query]).tolist() == np.argwhere(expected <= 1 + 1e-12).tolist()
    np.testing.assert_allclose(ratio, expected[frame, query], rtol=1e-3)


@given(
    seed=st.integers(0, 999),
    choices=st.lists(measures, min_size=1, max_size=4),
    threshold_scale=st.sampled_from([0, 0.3, 1, 3, 100]),
    sent=st.integers(1, 4),
    held=st.integers(1, 6),
    loss=st.sampled_from([0, 0.1, 0.7]),
    join=st.integers(0, 60),
)
def test_pruned_equals_exhaustive_with_loss_and_late_joins(
    seed, choices, threshold_scale, sent, held, loss, join
):
    rng = np.random.default_rng(seed)
    descriptions = drifting(seed, 200)
    thresholds = {name: value * threshold_scale for name, value in THRESHOLDS.items()}
    frames = pivoted(descriptions, Annotator(thresholds, sent))[join:]
    frames = frames[rng.random(len(frames)) >= loss]
    queries = queries_from(descriptions, rng, choices, 100)
    assert pruned(queries, frames, held) == exhaustive(queries, frames)


@given(st.integers(0, 999), st.lists(measures, min_size=1, max_size=3))
def test_switching_between_head_ends_that_number_alike_changes_no_answer(seed, choices):
    rng = np.random.default_rng(seed)
    first, second = drifting(seed, 60), drifting(seed + 1, 60)
    frames = pivoted(first)
    switched = np.cumsum(rng.random(60) < 0.3) % 2 == 1
    switched[:2] = False, True  # both make their frame 0 a pivot, and only one of those arrives
    frames[switched] = pivoted(second)[switched]
    queries = queries_from(np.concatenate([first, second]), rng, choices)
    assert pruned(queries, frames) == exhaustive(queries, frames)


@given(st.integers(0, 999), measures)
def test_repeated_and_reordered_frames_change_no_answer(seed, measure):
    rng = np.random.default_rng(seed)
    descriptions = drifting(seed, 60)
    frames = pivoted(descriptions)[rng.integers(0, 60, 100)]
    queries = queries_from(descriptions, rng, [measure])
    assert pruned(queries, frames) == exhaustive(queries, frames)


@pytest.mark.parametrize("measure", [preset("copy"), preset("similar")])
def test_a_large_index_fed_a_frame_at_a_time_equals_exhaustive(measure):
    descriptions = drifting(1, 5000, scenes=40)
    queries = [(descriptions[i : i + 2], measure) for i in range(0, 5000, 2)]
    frames = pivoted(descriptions[1000:1150])
    stream = StreamFilter(FilterIndex(queries))
    found = [(i, *hit[1:]) for i in range(150) for hit in stream.feed(frames[i : i + 1]).tolist()]
    assert len(found) > 1000
    assert found == pruned(queries, frames) == exhaustive(queries, frames)
    assert stream.counts.distances < stream.counts.brute_force / 4


@pytest.mark.parametrize("radius", [1e-300, 1e-9, 1e9, 1e300])
@pytest.mark.parametrize("weight", [1e-300, 1, 1e300])
def test_extreme_weights_and_radii_do_not_overflow(weight, radius):
    descriptions = drifting(2, 30)
    descriptions["flat"] = False
    measure = Measure({"layout": 1, "edge_histogram": weight, "scalable_color": weight}, radius)
    queries = [(descriptions[i : i + 1], measure) for i in range(30)]
    found = pruned(queries, pivoted(descriptions))
    assert found == exhaustive(queries, pivoted(descriptions))
    assert {(i, i, 0.0) for i in range(30)} <= set(found)
    if radius > 1e6 * max(weight, 1):
        assert len(found) == 900


def test_a_distance_equal_to_the_radius_passes():
    descriptions = np.zeros(3, DESCRIPTION)
    descriptions["scalable_color"][:, 0] = 0, 3, 4
    queries = [(descriptions[:1], Measure({"scalable_color": 0.1}, 0.3))]
    assert [hit[0] for hit in pruned(queries, pivoted(descriptions))] == [0, 1]


def test_flat_frames_and_frames_without_the_descriptor_pass_nothing():
    descriptions = np.zeros(3, DESCRIPTION)
    descriptions["flat"][1] = True
    frames = pivoted(descriptions)
    frames["present"][2] -= PRESENT["edge_histogram"]
    queries = [(descriptions[:1], preset("copy")), (descriptions[:1], preset("similar"))]
    assert pruned(queries, frames) == exhaustive(queries, frames)
    assert pruned(queries, frames) == [(0, 0, 0), (0, 1, 0), (2, 0, 0)]


def test_no_filters_no_views_and_no_frames_give_no_hits():
    descriptions = drifting(0, 5)
    assert pruned([], pivoted(descriptions)) == []
    assert pruned([(descriptions[:0], PAPER)], pivoted(descriptions)) == []
    assert pruned([(descriptions, PAPER)], pivoted(descriptions)[:0]) == []


def counts_on_a_still(queries, first_frame=0, has_pivots=True):
    frames = pivoted(drifting(3, 1).repeat(100))[first_frame:]
    frames["pivot_count"] *= has_pivots
    stream = StreamFilter(FilterIndex(queries))
    stream.feed(frames)
    return stream.counts


def test_the_exclusion_test_leaves_only_the_distances_to_the_pivot():
    counts = counts_on_a_still([(drifting(4, 1), PAPER)])
    assert (counts.distances, counts.for_pivots, counts.brute_force) == (3, 3, 300)


@pytest.mark.parametrize("measure", [PAPER, preset("copy")])
def test_the_inclusion_test_leaves_only_the_distances_for_scores(measure):
    counts = counts_on_a_still([(drifting(3, 1), measure)])
    assert counts.for_scores == counts.brute_force
    assert counts.cost == 0.01


@pytest.mark.parametrize("first_frame, has_pivots", [(1, True), (0, False)])
def test_a_receiver_without_the_pivot_soon_prunes_again(first_frame, has_pivots):
    queries = [(drifting(seed, 1), PAPER) for seed in range(10, 60)]
    assert counts_on_a_still(queries, first_frame, has_pivots).cost < 0.05


def test_the_descriptor_that_excludes_moves_to_the_front():
    descriptions = np.zeros(101, DESCRIPTION)
    descriptions["edge_histogram"][1:] = 7
    # Query and frames are about equally far from the pivot, so the bounds say nothing.
    query = descriptions[:1].copy()
    query["edge_histogram"][0, :40] = 7
    descriptions["edge_histogram"][1:, :40] = 0
    stream = StreamFilter(FilterIndex([(query, PAPER)]))
    stream.feed(pivoted(descriptions, Annotator(dict.fromkeys(METRICS, 1e6))))
    assert 100 < stream.counts.distances < 110


def test_more_pivots_take_fewer_distances():
    descriptions = drifting(5, 600, scenes=3)
    frames = pivoted(descriptions, Annotator(THRESHOLDS | {"layout": 1.5}))
    index = FilterIndex([(descriptions[::40], Measure({"layout": 1}, 0.3))])
    one, four = StreamFilter(index, 1), StreamFilter(index, 4)
    assert one.feed(frames).tolist() == four.feed(frames).tolist()
    assert four.counts.distances < one.counts.distances
