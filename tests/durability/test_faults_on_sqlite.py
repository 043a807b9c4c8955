from benchmarks.errands import UNSETTLED, WRONG
from benchmarks.faults import staged


def test_a_short_fault_run_loses_nothing_and_doubles_nothing(tmp_path):
    with staged(tmp_path, seed=1, lag=0.5) as run:
        at_random, aimed = run.at_random(requests=20, kills=2), run.aimed(kills=1)

    assert {name: at_random[name] + aimed[name] for name in WRONG} == dict.fromkeys(WRONG, 0)
    assert at_random["kills with jobs in hand"] >= 1
    assert at_random["filed"] >= 15
    assert (aimed["filed"], aimed[UNSETTLED]) == (1, 0)
