from itertools import pairwise

import pytest

from stbfilter.daemon.backlog import BEHIND_S, MAX_LAG_S, PRESSED_S
from stbfilter.daemon.budget import ASSUMED_CORES, RELIEF_S, SKIMMING_S, Budget


def run(budget, channels, seconds, start_s=0, full=0.12, skimmed=0.02):
    """How each channel is analysed in each second: in full (F), skimmed (s) or not at all (-)."""
    history = []
    for now_s in range(start_s, start_s + seconds):
        budget.enforce(now_s)
        ways = ""
        for name in range(channels):
            if budget.ask(name, now_s, can_skim=True):
                skims = budget.skims(name)
                budget.spend(name, skimmed if skims else full, 1, skims)
                ways += "s" if skims else "F"
            else:
                ways += "-"
        history.append(ways)
    return history


def test_channels_that_fit_are_analysed_in_full():
    assert run(Budget(1), 5, 10) == ["FFFFF"] * 10


def test_the_rest_are_skimmed_from_the_start_and_close_looks_keep_their_room():
    budget = Budget(1)
    history = run(budget, 28, 400)
    assert not any("-" in ways for ways in history)
    (steady,) = set(history[SKIMMING_S + 5 :])
    assert steady.count("F") == 2
    assert budget.has_spare


def test_none_is_turned_away_while_another_is_analysed_in_full():
    assert run(Budget(1), 60, 100, skimmed=0.021)[-1] == "s" * 42 + "-" * 18


def test_full_analysis_comes_back_when_there_is_room():
    budget = Budget(1)
    run(budget, 40, 10)
    for name in range(4, 40):
        budget.release(name)
    assert run(budget, 4, SKIMMING_S, 10)[-1] == "FFFF"


def test_a_channel_that_falls_behind_is_skimmed_and_then_the_others_before_any_is_turned_out():
    budget = Budget(1)
    run(budget, 3, 5)
    budget.relieve(0, BEHIND_S, 5, is_saturated=True)
    assert run(budget, 3, 1, 5) == ["FFF"]
    budget.relieve(0, BEHIND_S + 1, 6, is_saturated=True)
    budget.relieve(0, BEHIND_S + 1, 6 + RELIEF_S, is_saturated=False)
    assert run(budget, 3, 4, 6) == ["sFF"] * 4
    budget.relieve(0, PRESSED_S + 1, 10, is_saturated=True)
    assert run(budget, 3, 5, 10) == ["sss"] * 5


def on_a_machine(cores_at, channels, seconds):
    """The admitted channels in each second, and the worst lag, with a budget beyond the machine."""
    budget, owed_s, history, worst_s = Budget(4), {}, [], 0
    for now_s in range(seconds):
        budget.enforce(now_s)
        admitted = [name for name in range(channels) if budget.ask(name, now_s, can_skim=True)]
        owed_s = {name: owed_s.get(name, 0) + 1 for name in admitted}
        costs = {name: 0.025 if budget.skims(name) else 0.15 for name in admitted}
        share = min(cores_at(now_s) / sum(costs[name] * owed_s[name] for name in admitted), 1)
        for name in admitted:
            done_s = share * owed_s[name]
            owed_s[name] -= done_s
            budget.spend(name, costs[name] * done_s, done_s, budget.skims(name))
        for name in admitted:
            budget.relieve(name, owed_s[name], now_s, is_saturated=share < 1)
        worst_s = max(worst_s, *owed_s.values())
        history.append(set(admitted))
    return history, worst_s


@pytest.mark.parametrize("channels", [44, 60, 150])
def test_past_what_the_machine_can_do_the_same_channels_stay_and_none_of_them_overruns(channels):
    history, worst_s = on_a_machine(lambda now_s: 1, channels, 900)
    assert len(set.intersection(*history)) >= 30  # of the 40 that would just fit
    assert worst_s < MAX_LAG_S
    assert sum(len(later) < len(each) for each, later in pairwise(history)) <= 5


def test_workers_that_are_slow_to_start_are_not_taken_for_a_machine_with_no_room():
    history, _ = on_a_machine(lambda now_s: 4 * (now_s > 14), 30, 60)
    assert {len(each) for each in history} == {30}


def test_channels_come_back_when_the_machine_has_room_again():
    history, _ = on_a_machine(lambda now_s: 0.5 if now_s < 60 else 4, 40, 240)
    assert (len(history[45]) < 20, len(history[-1])) == (True, 40)


def test_one_cheap_channel_does_not_bring_on_full_analysis_of_all_the_rest():
    budget = Budget(1)
    run(budget, 1, 5, full=0.01, skimmed=0.005)
    budget.relieve(0, BEHIND_S + 1, 5, is_saturated=True)
    run(budget, 30, SKIMMING_S, 5, skimmed=0.005)
    history = run(budget, 30, 20, 5 + SKIMMING_S, full=0.15, skimmed=0.005)
    assert 0 < max(ways.count("F") for ways in history) <= 6


def test_skimming_that_a_worker_finishes_late_is_not_taken_for_the_cost_of_full_analysis():
    budget = Budget(1)
    assert budget.ask(0, 0, can_skim=True) and not budget.skims(0)
    budget.spend(0, 0.1, 10, skimmed=True)
    assert budget.cost(0) == ASSUMED_CORES


def test_an_airing_in_the_first_seconds_turns_no_channel_out():
    budget = Budget(0.25)
    for now_s in range(40):
        budget.enforce(now_s)
        for name in range(8):
            assert budget.ask(name, now_s, can_skim=True)
            is_dear = not budget.skims(name) or (name == 3 and now_s < 18)
            budget.spend(name, 0.14 if is_dear else 0.02, 1, budget.skims(name))
