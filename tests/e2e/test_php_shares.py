"""PHP: CPU time goes to the code that used it, and running, waiting for a core and sleep are told apart."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig import php, php_shares, procfs, tools
from rig.child import wait_until
from rig.php_shares import PHASES, SLEEPER, Jobs
from rig.profile import Capture, Profile, sampling_margin
from rig.shares import AGENT_RIGHTS, busy_processes, full_machine

EVERY_4_MS = Jobs("fixed", 4, 1)
ARRIVALS = {
    "4ms": EVERY_4_MS,
    "8ms": Jobs("fixed", 8, 2),
    "10ms": Jobs("fixed", 10, 3),
    "random": Jobs("random", 4, 1),
    "saturated": Jobs("saturated", 0, 1),
}
NOBODY = 65534


@pytest.fixture
def start(cleanup):
    return cleanup.enter_context


def assert_adds_up_outside_sleep(shares):
    assert shares.error(SLEEPER) < 0.02 + sampling_margin(shares.true[SLEEPER], shares.samples), shares
    assert shares.sampled_seconds == pytest.approx(shares.true_seconds, rel=4 / shares.samples**0.5)


def assert_true(shares):
    for name in PHASES:
        assert abs(shares.error(name)) < sampling_margin(shares.true[name], shares.samples), shares
    assert_adds_up_outside_sleep(shares)


@pytest.mark.full
def test_cpu_goes_to_the_work_and_not_to_the_sleep_on_a_full_machine(hotprobe, start):
    pool = start(php_shares.pool(6))
    start(full_machine())
    assert_true(php_shares.measure(hotprobe, pool, EVERY_4_MS, 4))


@pytest.mark.full
def test_a_light_worker_gets_its_share_beside_one_that_never_rests(hotprobe, start):
    pool = start(php_shares.pool(2))
    capture = Capture(hotprobe, pool.pid, "--rate", 500)
    orders = [Jobs("saturated", 0, 1).order(2.7), Jobs("fixed", 20, 2).order(0.3)]
    with ThreadPoolExecutor(2) as clients:
        used = [sum(json.loads(answer).values()) for answer in clients.map(pool.serve, orders)]
    profile = capture.stop()
    heavy, light = (row["cpu_ns"] for row in profile.report("threads")["rows"])
    truth = min(used) / sum(used)
    samples = profile.rows("methods", "-e", "cpu")["serve"]["total_samples"]
    assert abs(light / (heavy + light) - truth) < sampling_margin(truth, samples)


def test_the_targets_own_user_gets_true_shares(hotprobe_as, start):
    script = start(php_shares.Script(uid=NOBODY))
    assert_true(php_shares.measure(hotprobe_as(NOBODY), script, Jobs("fixed", 4, 2), 3))


@pytest.mark.full
def test_with_one_core_for_both_the_thread_that_makes_way_is_sampled(hotprobe, start):
    script = start(php_shares.Script())
    core = php_shares.on_core_of(script.pid)
    shares = php_shares.measure(hotprobe, script, Jobs("fixed", 4, 2), 2, through=core)
    assert all(shares.sampled[name] > 0 for name in PHASES), shares
    assert_adds_up_outside_sleep(shares)


@pytest.mark.full
def test_shares_are_true_under_a_quota_and_throttled_time_is_runnable(hotprobe, start):
    script = start(php_shares.Script(container=True, cpu_quota=0.25))
    capture = Capture(hotprobe, script.pid, "--rate", 300, "--wall-rate", 100)
    used = php_shares.work(script, Jobs("saturated", 0, 1), 1)
    profile = capture.stop()
    assert_true(php_shares.compare(used, profile))
    (thread,) = profile.report("threads")["rows"]
    assert thread["runnable_ns"] > 1.5 * thread["running_ns"] > 0


def test_a_script_of_30_ms_has_its_cpu_time(hotprobe):
    path = hotprobe.folder / "short.hotprobe"
    # Nice, so that on a loaded machine it is not over before hotprobe has had a core to attach with.
    result = hotprobe("record", "-o", path, "--", "nice", "-n", 8, *php.command(php.SCRIPTS / "short.php"))
    used_ns = 1000 * json.loads(result.stdout.splitlines()[0])
    profile = Profile(hotprobe, path, result)
    rows = profile.rows("methods", "-e", "cpu")
    assert rows["compute"]["total"] > 0
    assert sum(row["self"] for row in rows.values()) > used_ns / 2
    assert "was idle" not in result.text


@pytest.mark.full
def test_a_thread_runs_waits_for_a_core_or_sleeps(hotprobe, start):
    sleeper = start(php.Script("places.php", "shutdown"))
    wait_until(lambda: "nanosleep" in procfs.read(sleeper.pid, "wchan"), "the script to sleep")
    spinner = start(php.Script("deep.php"))
    start(busy_processes(3, php_shares.on_core_of(spinner.pid)))

    def times():
        return [int(word) for word in procfs.read(spinner.pid, "schedstat").split()[:2]]

    captures = [Capture(hotprobe, each.pid, "-e", "wall", "--rate", 200) for each in (sleeper, spinner)]
    before = times()
    spinner.wait_for_cpu(0.6)
    ran_ns, waited_ns = (now - then for now, then in zip(times(), before))
    (awake,), (asleep,) = (each.stop().report("threads")["rows"] for each in reversed(captures))

    assert (asleep["running_ns"], asleep["runnable_ns"]) == (0, 0) and asleep["waiting_ns"] > 0
    assert awake["waiting_ns"] == 0
    truth = ran_ns / (ran_ns + waited_ns)
    share = awake["running_ns"] / (awake["running_ns"] + awake["runnable_ns"])
    assert abs(share - truth) < sampling_margin(truth, 200 * (ran_ns + waited_ns) / 1e9)

    def state_of(script):
        (group,) = hotprobe("dump", script.pid, "--json").json["groups"]
        return group["threads"][0]["state"]

    assert state_of(sleeper) == "waiting"
    seen = set()
    wait_until(lambda: seen.add(state_of(spinner)) or len(seen) > 1, "two states of the spinner")
    assert seen == {"running", "runnable"}
    wait_until(lambda: "waiting for a core" in hotprobe("dump", spinner.pid).stdout, "that state in words")


@pytest.mark.full
@pytest.mark.parametrize("machine", [contextlib.nullcontext, full_machine], ids=["quiet", "full"])
@pytest.mark.parametrize("jobs", ARRIVALS.values(), ids=ARRIVALS)
def test_shares_are_true_for_all_arrivals(hotprobe, start, jobs, machine):
    pool = start(php_shares.pool(4))
    start(machine())
    assert_true(php_shares.measure(hotprobe, pool, jobs, 15))


@pytest.mark.full
@pytest.mark.parametrize("machine", [contextlib.nullcontext, full_machine], ids=["quiet", "full"])
def test_shares_are_true_with_the_rates_and_rights_of_the_agent(hotprobe, start, machine):
    tools.need_root()
    pool = start(php_shares.pool(6))
    start(machine())
    rates = ("--rate", 19, "--wall-rate", 1)
    assert_true(php_shares.measure(hotprobe, pool, EVERY_4_MS, 30, *rates, through=AGENT_RIGHTS))
