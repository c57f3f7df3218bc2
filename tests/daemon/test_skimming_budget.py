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


def test_a_channel_that_falls_behind_is_skimmed_before_it_is_turned_out():
    budget = Budget(1)
    run(budget, 3, 5)
    assert budget.demote(0, 5)
    assert run(budget, 3, 5, 5) == ["sFF"] * 5
    assert budget.demote(0, 10)
    assert run(budget, 3, 5, 10) == ["sss"] * 5
    assert budget.demote(1, 11)  # it fell behind before the others were skimmed
    assert not budget.demote(0, 10 + RELIEF_S)


def test_one_cheap_channel_does_not_bring_on_full_analysis_of_all_the_rest():
    budget = Budget(1)
    run(budget, 1, 5, full=0.01, skimmed=0.005)
    budget.demote(0, 5)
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
