"""Sampling keeps within its budget, and says what it cost."""

import re

import pytest
from rig import procfs
from rig.container import Shape
from rig.profile import SPINNER, Capture, capture


def test_the_cost_is_printed_and_a_cheap_capture_keeps_its_rate(hotprobe, workload):
    text = capture(hotprobe, workload("spin"), "--max-overhead", 100, cpu_seconds=1.5).result.text
    assert 0 < float(re.search(r"cost[^%]*?([\d.]+)%", text)[1]) < 100
    assert "lowered" not in text and "throttled" not in text


@pytest.mark.full
def test_over_budget_the_rate_is_lowered_and_the_weights_stay_right(hotprobe, workload):
    target = workload("deep 900")
    running = Capture(hotprobe, target.pid, "-e", "cpu", "--rate", 250, "--max-overhead", 0.02)
    before = procfs.cpu_seconds(target.pid)
    target.wait_for_cpu(35)  # the rate can fall to 1 Hz, where the account may stray by a few seconds
    used = procfs.cpu_seconds(target.pid) - before
    profile = running.stop()
    assert "lowered" in profile.result.text
    assert profile.quality["samples"] < 0.6 * 250 * used
    assert sum(row["cpu_ns"] for row in profile.report("threads")["rows"]) / 1e9 == pytest.approx(
        used, rel=0.15
    )
    target.assert_as_it_was()


def test_under_a_quota_throttling_is_reported_and_the_rate_backs_off(hotprobe, container):
    target = container("sleepers 200 50", "spin", shape=Shape(cpu_quota=0.25))
    profile = capture(hotprobe, target, "--wall-rate", 50, cpu_seconds=1)
    assert SPINNER in profile.cpu.names
    assert "throttled" in profile.result.stdout
    assert "lowered" in profile.result.text


@pytest.mark.full
def test_threads_that_a_quota_mostly_holds_back_are_sampled_in_full(hotprobe, container):
    target = container("spin", "spin", "spin", "spin", shape=Shape(cpu_quota=0.25))
    running = Capture(hotprobe, target.pid)
    before = procfs.cpu_seconds(target.pid)
    target.wait_for_cpu(2.5)
    used = procfs.cpu_seconds(target.pid) - before
    profile = running.stop()
    assert profile.cpu.where(lambda stack: SPINNER in stack).total / 1e6 == pytest.approx(used, rel=0.2)
    target.assert_as_it_was()
