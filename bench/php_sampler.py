"""The PHP sampler: what a sample costs, how often a stack is wrong, and what a large pool costs."""

import collections
import itertools
import os
import random
import re
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence

from frame.results import Estimate, Options, Row
from rig import php, procfs, tools
from rig.child import PATIENCE_S, Child
from rig.hotprobe import Hotprobe
from rig.load import Load
from rig.profile import Capture, Stacks

PHPSPY = os.environ.get("PHPSPY")
RATE = 1000
PHASES = ["parse_phase", "print_phase", "render_phase"]

Call = tuple[str, str]


def run_phpspy(pid: int, seconds: float) -> tuple[Stacks, float]:
    """Its stacks, and the CPU seconds that it took."""
    assert PHPSPY
    with Child([PHPSPY, "-p", str(pid), "-H", str(RATE)]) as spy:
        time.sleep(seconds)
        used = procfs.cpu_seconds(spy.process.pid)
        spy.process.send_signal(signal.SIGINT)
        spy.process.wait(PATIENCE_S)
        traces = spy.stdout.text(wait_for_end=5).split("\n\n")
    stacks = (tuple(reversed(re.findall(r"^\d+ (\S+)", trace, re.MULTILINE))) for trace in traces)
    return Stacks(dict(collections.Counter(filter(None, stacks)))), used


def system_calls(hotprobe: Hotprobe, pid: int, seconds: float) -> tuple[int, int]:
    """All those of one recording, and its samples."""
    log = hotprobe.folder / "calls"
    strace = [str(tools.program("strace")), "-f", "-o", str(log)]
    result = hotprobe("record", pid, "-e", "cpu", "-d", f"{seconds * 1000:.0f}ms", "--json", through=strace)
    return len(log.read_text().splitlines()), result.json["quality"]["samples"]


def cost_of_a_sample(hotprobe: Hotprobe, options: Options) -> Iterator[Row]:
    seconds = options.length(3)
    ours, peers = [], []
    with php.Script("deep.php", opcache=True) as target:
        short, long = (system_calls(hotprobe, target.pid, length) for length in (0.2, 0.2 + seconds))
        for _ in range(options.count(4)):
            capture = Capture(hotprobe, target.pid, "-e", "cpu", "--rate", RATE)
            before = procfs.cpu_seconds(capture.run.process.pid)
            time.sleep(seconds)
            used = procfs.cpu_seconds(capture.run.process.pid) - before
            ours.append(1e6 * used / capture.stop().quality["samples"])
            if PHPSPY:
                stacks, used = run_phpspy(target.pid, seconds)
                peers.append(1e6 * used / stacks.total)
    calls = Estimate((long[0] - short[0]) / (long[1] - short[1]))
    yield Row("PHP: system calls for a sample at depth 50", "calls", calls, at_most=5)
    peer = Estimate.mean(peers) if peers else None
    goal = peer.value / 10 if peer else None
    yield Row("PHP: CPU for that sample, with waking up", "µs", Estimate.mean(ours), peer, "phpspy", goal)


def phases(*flags: str, arguments: Sequence[object] = ()) -> list[str]:
    program, *rest = php.command(php.SCRIPTS / "phases.php", *arguments, opcache=True)
    return [program, *(f"-dextension={name}" for name in ("tokenizer", "ctype", "mbstring")), *flags, *rest]


def run_with(extension: str, *arguments: object) -> str:
    words = phases(f"-dextension={php.extension(extension)}", arguments=arguments)
    # Debian's Excimer sometimes crashes as PHP shuts down, after its stacks are printed.
    done = subprocess.run(words, capture_output=True, text=True)
    assert "parse_phase" in done.stdout, done.stdout + done.stderr
    return done.stdout


def true_calls() -> set[Call]:
    """Every pair of caller and callee, from a profiler that hooks each call."""
    lines = re.sub(r"@\d+", "", run_with("tideways_xhprof", "calls")).splitlines()
    return {(caller, callee) for caller, _, callee in (line.partition("==>") for line in lines)}


def impossible_percent(stacks: Stacks, calls: set[Call]) -> float:
    """Tools name closures, scripts and markers each in their own way, so those are not judged."""

    def is_impossible(stack: tuple[str, ...]) -> bool:
        judged = (pair for pair in itertools.pairwise(stack) if not re.search(r"[{\[<]", "".join(pair)))
        return any(pair not in calls for pair in judged)

    return 100 * stacks.where(is_impossible).total / stacks.total


def paused_stacks(hotprobe: Hotprobe, pid: int, seconds: float) -> Stacks:
    """Wall samples of a process that stands still for all but about a fifteenth of the time."""
    capture = Capture(hotprobe, pid, "-e", "wall", "--rate", RATE)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        os.kill(pid, signal.SIGSTOP)
        time.sleep(0.008)
        os.kill(pid, signal.SIGCONT)
        time.sleep(random.uniform(0, 0.001))
    return capture.stop().stacks("wall")


def excimer_stacks(seconds: float) -> Stacks:
    folded = tools.scratch() / "excimer.folded"
    folded.write_text(run_with("excimer", "excimer", seconds))
    return Stacks.from_folded(folded)


def accuracy(hotprobe: Hotprobe, options: Options) -> Iterator[Row]:
    seconds = options.length(3)
    calls = true_calls()
    failed, impossible, windows = [], [], []
    with Child(phases()) as target:
        assert target.stdout.next() == "ready\n", target.stdout.text(1)
        pid = target.process.pid
        truth = paused_stacks(hotprobe, pid, 10 * seconds)
        for _ in range(options.count(5)):
            capture = Capture(hotprobe, pid, "-e", "cpu", "--rate", RATE)
            time.sleep(seconds)
            profile = capture.stop()
            lost = profile.quality["lost"] / (profile.quality["lost"] + profile.quality["samples"])
            failed.append(100 * (lost + (1 - lost) * profile.cpu.share("[changing]")))
            impossible.append(impossible_percent(profile.cpu, calls))
            windows.append(profile.cpu)
        spied = run_phpspy(pid, 3 * seconds)[0] if PHPSPY else None
    excimer = excimer_stacks(3 * seconds)

    peer = Estimate(max(0, 100 - 100 * spied.total / (3 * seconds * RATE))) if spied else None
    yield Row("PHP: stacks that failed", "%", Estimate.mean(failed), peer, "phpspy", at_most=0.5)
    peer = Estimate(impossible_percent(spied, calls)) if spied else None
    yield Row("PHP: stacks that cannot be", "%", Estimate.mean(impossible), peer, "phpspy", at_most=1)
    for phase in PHASES:
        error = Estimate.mean([100 * (window.share(phase) - truth.share(phase)) for window in windows])
        peer = Estimate(100 * (excimer.share(phase) - truth.share(phase)))
        name = f"PHP: error of {phase}, which has {truth.share(phase):.0%} when paused"
        yield Row(name, "points", error, peer, "Excimer", at_most=2, at_least=-2)


def large_pool(hotprobe: Hotprobe, options: Options) -> Iterator[Row]:
    shares = []
    with php.Fpm(workers=100) as fpm, Load(f"{fpm.url}/alpha", 10):
        capture = Capture(hotprobe, fpm.pid)
        pid = capture.run.process.pid
        for _ in range(options.count(6)):
            began, before = time.monotonic(), procfs.cpu_seconds(pid)
            time.sleep(options.length(4))
            shares.append(100 * (procfs.cpu_seconds(pid) - before) / (time.monotonic() - began))
        peak = procfs.megabytes(pid, "VmHWM")
        assert capture.stop().cpu.share("work_aaa") > 0.5
    yield Row("PHP: share of a core for 100 FPM workers, 10 busy", "%", Estimate.mean(shares), at_most=5)
    yield Row("PHP: the profiler's peak memory for them", "MB", Estimate(peak), at_most=60)


def run(options: Options) -> Iterator[Row]:
    hotprobe = Hotprobe()
    for part in (cost_of_a_sample, accuracy, large_pool):
        yield from part(hotprobe, options)
