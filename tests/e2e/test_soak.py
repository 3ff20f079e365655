"""The short form of `make soak`."""

import pytest
from rig import tools
from rig.mixed_soak import COMMANDS, KINDS, mixed_soak
from rig.soak import soak


@pytest.mark.full
def test_many_cycles_under_load_leave_the_target_as_it_was(runtime):
    outcome = soak(cycles=30, kills=10, runtime=runtime)
    print(outcome)
    assert outcome.problems() == []


@pytest.mark.full
def test_every_command_on_every_kind_of_target():
    count = (len(COMMANDS) - 1) * len(KINDS)
    outcome = mixed_soak(count, runtimes=[tools.LATEST], at_once=2)
    print(outcome)
    assert outcome.problems() == []
    assert len({(trial.command, trial.target) for trial in outcome.trials}) == len(COMMANDS) * len(KINDS)
    assert all(trial.stall_s for trial in outcome.trials)
