"""The short form of `make soak`."""

from rig.soak import soak


def test_many_cycles_under_load_leave_the_target_as_it_was(runtime):
    outcome = soak(cycles=30, kills=10, runtime=runtime)
    print(outcome)
    assert outcome.problems() == []
