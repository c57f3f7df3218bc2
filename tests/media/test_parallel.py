from stbfilter.media.parallel import MAX_AHEAD, attempts


def test_results_come_in_order_and_the_work_runs_only_a_little_ahead():
    taken = []
    items = (taken.append(number) or number for number in range(200))
    for index, result in enumerate(attempts(lambda number: -number, items)):
        assert result == -index and len(taken) <= index + MAX_AHEAD
    assert len(taken) == 200
