from stbfilter.daemon.budget import FORGET_S, REST_S, Budget


def run(budget, costs, start_s, seconds):
    """The channels that are analysed in each second."""
    history = []
    for now_s in range(start_s, start_s + seconds):
        budget.enforce(now_s)
        history.append([name for name in costs if budget.ask(name, now_s)])
        for name in history[-1]:
            budget.spend(name, costs[name], 1)
    return history


def test_cheap_channels_are_all_admitted_a_few_at_a_time():
    history = run(Budget(1), dict.fromkeys(range(30), 0.02), 0, 30)
    assert len(history[0]) < 10
    assert len(history[-1]) == 30


def test_the_first_channels_keep_their_place_and_the_rest_do_not_flap():
    history = run(Budget(1), dict.fromkeys("abcde", 0.4), 0, FORGET_S)
    assert history[5:] == [["a", "b"]] * (FORGET_S - 5)


def test_a_channel_too_costly_for_the_budget_does_not_keep_cheap_ones_out():
    history = run(Budget(1), {"uhd": 3, "a": 0.1, "b": 0.1}, 0, 60)
    assert all(analysed[-2:] == ["a", "b"] for analysed in history)
    assert history[-1] == ["a", "b"]


def test_a_waiting_channel_takes_the_room_that_another_leaves():
    budget = Budget(0.5)
    assert run(budget, {"a": 0.4, "b": 0.4}, 0, 10)[-1] == ["a"]
    budget.release("a")
    assert run(budget, {"b": 0.4}, 10, REST_S)[-1] == ["b"]


def test_no_budget_admits_nothing():
    assert run(Budget(0), {"a": 0.001}, 0, 3) == [[], [], []]


def test_radio_gets_in_where_video_does_not_and_makes_video_seem_no_cheaper():
    budget = Budget(0.5)
    assert run(budget, {"a": 0.4, "b": 0.4}, 0, 10)[-1] == ["a"]
    assert all(budget.ask(number, 10, is_radio=True) for number in range(20))
    for number in range(20):
        budget.spend(number, 0.01, 5)
    budget.enforce(11)
    assert budget.ask("a", 11) and not budget.ask("new", 11)


def test_there_is_cpu_to_spare_until_the_channels_fill_the_budget():
    budget = Budget(0.5)
    assert budget.has_spare and not Budget(0).has_spare
    run(budget, {"a": 0.48}, 0, 10)
    assert not budget.has_spare
