"""A storm of the runtime's events is held within --max-overhead, and its totals stay right."""

import re
import time

import pytest
from rig.eventpipe import wait_until_sessions_end
from rig.profile import Capture


def cost_percent(profile):
    return float(re.search(r"cost the target ([\d.]+)%", profile.result.stdout)[1])


def thrown_in_storm(profile):
    return profile.stacks("exception").through("Workloads.Storms.Throw")


@pytest.mark.full
def test_an_exception_storm_is_thinned_and_other_events_are_not(hotprobe, workload, runtime):
    target = workload("throw-storm 200", "litter 1 1", runtime=runtime)
    running = Capture(hotprobe, target.pid, "-e", "exception,gc")
    thrown = target.ask("throw-storm 12000")
    for _ in range(3):
        target.ask("ping")
    profile = running.stop()
    assert "exception events cost more than the budget of 2%" in profile.result.text
    assert profile.quality["samples"] < thrown / 5 and profile.quality["lost"] == 0
    stacks = thrown_in_storm(profile)
    # A loop that only throws is slowed in each window, by as much as this machine differs from the estimate.
    assert thrown / 3 < stacks.total < thrown * 3
    assert stacks.share("Workloads.Storms.Often") == pytest.approx(0.75, abs=0.02)
    assert "gc events" not in profile.result.text
    wait_until_sessions_end(target)
    target.assert_as_it_was()


def test_the_cost_of_events_is_in_the_quality_line(hotprobe, workload):
    target = workload("throw-storm 200")
    running = Capture(hotprobe, target.pid, "-e", "exception", "--max-overhead", 100)
    thrown = target.ask("throw-storm 1000 10")
    profile = running.stop()
    assert thrown_in_storm(profile).total == thrown
    assert "budget" not in profile.result.text and cost_percent(profile) > 0
    assert "with an estimate for the runtime's events" in profile.result.stdout


@pytest.mark.full
def test_paced_exceptions_keep_their_total_and_the_budget(hotprobe, workload):
    target = workload("throw-storm 200")
    running = Capture(hotprobe, target.pid, "-e", "exception", "--max-overhead", 0.5)
    thrown = target.ask("throw-storm 30000 5")
    profile = running.stop()
    assert profile.quality["samples"] < thrown / 2 and cost_percent(profile) < 0.5
    assert thrown_in_storm(profile).total == pytest.approx(thrown, rel=0.25)


@pytest.mark.full
def test_bursts_of_exceptions_keep_their_total_though_windows_miss_them(hotprobe, workload):
    target = workload("throw-storm 200")
    running = Capture(hotprobe, target.pid, "-e", "exception", "--max-overhead", 0.5)
    thrown = 0
    for _ in range(20):
        thrown += target.ask("throw-storm 700 10")
        time.sleep(0.8)
    # What the last windows missed waits for one that finds the process busy.
    thrown += target.ask("throw-storm 10000 5")
    profile = running.stop()
    assert profile.quality["samples"] < thrown / 2
    assert thrown_in_storm(profile).total == pytest.approx(thrown, rel=0.25)


@pytest.mark.full
@pytest.mark.parametrize(("event", "percent"), [("alloc", 0.1), ("lock", 0.01), ("gc", 0.1), ("jit", 0.1)])
def test_each_kind_of_storm_is_thinned(hotprobe, workload, event, percent):
    target = workload()
    running = Capture(hotprobe, target.pid, "-e", event, "--max-overhead", percent)
    truth = target.ask(f"{event}-storm 10000")
    profile = running.stop()
    assert f"{event} events cost more than the budget" in profile.result.text
    if event == "gc":
        assert 0 < len(profile.report("gc")["rows"]) < truth / 2
    elif event == "jit":
        hotprobe("convert", profile.path, "all.trace.json")
        assert 0 < (hotprobe.folder / "all.trace.json").read_text().count("Stormy") < truth / 2
    else:
        method = {"alloc": "Allocate", "lock": "TakeTurns"}[event]
        assert profile.stacks(event).share(f"Workloads.Storms.{method}") > 0.9
    wait_until_sessions_end(target)
    target.assert_as_it_was()
