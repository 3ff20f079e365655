"""What `record` measures, against workloads that know the truth."""

import time

import pytest
from rig import procfs
from rig.profile import SPINNER, Capture, capture, sampling_margin

# The budget has its own tests; here the rate must stay as it was asked for.
FAST = ("--rate", 250, "--max-overhead", 100)


@pytest.mark.parametrize("place", ["workload", "container"])
def test_the_default_capture_works_on_every_runtime(request, hotprobe, place, every_runtime):
    target = request.getfixturevalue(place)("spin", "sleepers 2", runtime=every_runtime)
    profile = capture(hotprobe, target)
    assert profile.cpu.share(SPINNER) > 0.5
    assert {SPINNER, "Workloads.Sleepers.Doze"} <= profile.stacks("wall").names
    assert (profile.quality["lost"], profile.quality["partial"]) == (0, False)
    assert "verified clean" in profile.result.stdout


def test_record_prints_a_summary_and_saves_a_recording(hotprobe, workload, tmp_path):
    target = workload("spin")
    started = time.monotonic()
    result = hotprobe("record", target.pid, "-d", "1s")
    assert time.monotonic() - started >= 1
    for expected in (
        "Hot methods",
        "Workloads.Cpu.Burn",
        "Hot threads",
        "spinner-0",
        "Hot stacks",
        "samples",
    ):
        assert expected in result.stdout
    assert "\x1b" not in result.text and "\r" not in result.text
    (saved,) = tmp_path.glob("hotprobe-*.hotprobe")
    assert saved.name in result.text
    assert "Workloads.Cpu.Burn" in hotprobe("report", saved).stdout
    target.assert_as_it_was()


def test_record_prints_the_json_of_report(hotprobe, workload):
    printed = hotprobe("record", workload("spin").pid, "-d", "500ms", "-o", "out.hotprobe", "--json").json
    assert printed["rows"] and printed == hotprobe("report", "out.hotprobe", "--json").json


def test_a_terminal_gets_progress(hotprobe, workload):
    on_terminal = ["/usr/bin/python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    shown = hotprobe("record", workload("spin").pid, "-d", "1s", through=on_terminal).stdout
    assert shown.replace("\r\n", "\n").count("\r") >= 2


@pytest.mark.full
@pytest.mark.parametrize("kind", ["leaves", "mixed"])
def test_a_known_split_is_measured(hotprobe, workload, runtime, kind):
    target = workload(f"split {kind}", runtime=runtime)
    running = Capture(hotprobe, target.pid, *FAST)
    before = target.ask("truth")
    target.wait_for_cpu(4)
    truth = {name: spent - before[name] for name, spent in target.ask("truth").items()}
    measured = running.stop().cpu.through("Workloads.Split.Drive")
    for name, spent in truth.items():
        share = spent / sum(truth.values())
        assert measured.share(name) == pytest.approx(share, abs=sampling_margin(share, 900)), name


@pytest.mark.full
def test_native_frames_are_named_and_keep_their_managed_callers(hotprobe, workload, runtime):
    cpu = capture(hotprobe, workload("split mixed", runtime=runtime), *FAST, cpu_seconds=1.5).cpu
    in_libc = cpu.where(lambda stack: "libc.so" in stack[-1] or "memset" in stack[-1])
    assert in_libc.through("Workloads.Split.CallNative").total > 0
    assert in_libc.share("Workloads.Split.Drive") > 0.9
    assert any("clock_gettime" in name for name in capture(hotprobe, workload("clock"), *FAST).cpu.names)


@pytest.mark.full
def test_waiting_is_not_shown_as_cpu(hotprobe, container):
    target = container("spin", "sleepers 50")
    running = Capture(hotprobe, target.pid)
    before = procfs.cpu_seconds(target.pid)
    target.wait_for_cpu(2)
    used = procfs.cpu_seconds(target.pid) - before
    profile = running.stop()
    assert profile.cpu.share(SPINNER) > 0.9
    threads = profile.report("threads")["rows"]
    assert sum(row["cpu_ns"] for row in threads) / 1e9 == pytest.approx(used, rel=0.1)
    assert profile.stacks("wall").share("Workloads.Sleepers.Doze") > 0.8


def test_threads_are_running_or_waiting(hotprobe, workload, runtime):
    threads = capture(hotprobe, workload("spin", "sleepers 1", runtime=runtime), cpu_seconds=1).rows(
        "threads"
    )
    assert threads["sleeper-0"]["waiting_ns"] > 4 * threads["sleeper-0"]["running_ns"]
    assert threads["spinner-0"]["running_ns"] > 4 * threads["spinner-0"]["waiting_ns"]


@pytest.mark.parametrize("depth", [300, 1000])
def test_deep_stacks_are_whole(hotprobe, workload, runtime, depth):
    profile = capture(hotprobe, workload(f"deep {depth}", runtime=runtime), "--max-overhead", 100)
    for stacks in (profile.cpu, profile.stacks("wall")):
        deep = stacks.through("Workloads.Deep.Bottom")
        assert {stack.count("Workloads.Deep.Descend") for stack in deep.weights} == {depth}
        assert "[truncated]" not in deep.names


def test_stacks_beyond_the_limit_are_marked_and_counted(hotprobe, workload):
    profile = capture(hotprobe, workload("deep 3000"), "--max-overhead", 100)
    for stacks in (profile.cpu, profile.stacks("wall")):
        deep = stacks.through("Workloads.Deep.Bottom")
        assert {stack[0] for stack in deep.weights} == {"[truncated]"}
        assert all(1000 < len(stack) <= 1025 for stack in deep.weights)
    assert profile.quality["truncated"] > 0


def test_names_read_like_source(hotprobe, workload, runtime):
    profile = capture(hotprobe, workload("names", runtime=runtime), *FAST, cpu_seconds=1)
    names = profile.cpu.names
    assert {"Workloads.Names.GetAsync", "Workloads.Outer.Inner.Compute"} <= names
    for parts in (
        ("WithLambda", "lambda"),
        ("WithLocalFunction", "Helper"),
        ("Cache<", "Find"),
        ("GeneratedAt",),
    ):
        assert any(all(part in name for part in parts) for name in names), (parts, names)
    assert not [name for name in names if name.startswith("Workloads") and ("__" in name or "`" in name)]
    assert all(name.strip() for name in names)
    row = profile.rows("methods")["Workloads.Outer.Inner.Compute"]
    assert (row["function"], row["class"], row["assembly"]) == (
        "Compute",
        "Workloads.Outer.Inner",
        "Workloads",
    )
    assert "Outer+Inner" in row["raw_name"]


def test_a_thread_that_starts_later_has_its_whole_life_recorded(hotprobe, workload, runtime):
    name = "a-name-much-longer-than-the-kernel-keeps"
    target = workload(runtime=runtime)
    running = Capture(hotprobe, target.pid)
    before = time.time_ns()
    target.ask(f"thread {name} 500 200")
    after = time.time_ns()
    target.ask("thread afterwards 100")
    profile = running.stop()
    assert profile.rows("threads")[name]["cpu_ns"] == pytest.approx(500e6, rel=0.2)
    life = profile.rows("lifecycle")[name]
    assert before <= life["created_ns"] < after - 690e6
    assert life["created_ns"] + 690e6 < life["destroyed_ns"] < time.time_ns()


@pytest.mark.full
def test_threads_shorter_than_a_period_are_seen(hotprobe, workload):
    profile = capture(hotprobe, workload("thread-churn 5 1"), cpu_seconds=1.5)
    assert profile.cpu.share("Workloads.ThreadChurn.Work") > 0.5
    assert sum(name.startswith("short-lived-worker-number-") for name in profile.rows("lifecycle")) > 100


def test_garbage_collector_threads_count(hotprobe, workload, runtime):
    # Left to itself, the young generation can be so large that no collection falls into the capture.
    env = {"COMPlus_gcServer": "1", "COMPlus_GCgen0size": "400000"}
    target = workload("garbage 64", runtime=runtime, env=env)
    assert target.ask("gc")["server"]
    cpu = capture(hotprobe, target, cpu_seconds=1.5).cpu
    assert cpu.share("Workloads.Garbage.Replace") > 0
    assert cpu.where(
        lambda stack: not any(name.startswith(("Workloads", "System")) for name in stack)
    ).total > (0.2 * cpu.total)


def test_only_the_events_asked_for_are_recorded(hotprobe, workload):
    target = workload("spin")
    for event, other in (("cpu", "wall"), ("wall", "cpu")):
        profile = capture(hotprobe, target, "-e", event)
        assert SPINNER in profile.stacks(event).names
        assert other in hotprobe("report", profile.path, "-e", other, status=1).stderr


def test_an_idle_target_says_why_there_are_no_samples(hotprobe, workload):
    target = workload(env={"DOTNET_TieredCompilation": "0"})
    result = hotprobe("record", target.pid, "-d", "200ms", "-e", "cpu", "--rate", 1, status=None)
    assert "no samples" in result.text.lower() and "idle" in result.text
