"""Attaches to one busy Kestrel again and again, killing hotprobe now and then, and sees what is left. Then
runs every command on many targets, and compares their stalls with those under no hotprobe."""

import argparse
import concurrent.futures
import contextlib
import random
import signal
import statistics
import sys
import time
from dataclasses import dataclass, field

from rig import procfs, tools
from rig.container import ContainerWorkload
from rig.hotprobe import Hotprobe
from rig.load import Load, Requests
from rig.mixed_soak import mixed_soak
from rig.workload import Workload

CHURN = ("garbage 8 20", "exceptions 5", "thread-churn 1 20", "unload 200", "dynamic-churn 20")
# A pool and a young generation of fixed size, so that the target is flat when left alone.
STEADY = {
    "COMPlus_ThreadPool_ForceMinWorkerThreads": "4",
    "COMPlus_ThreadPool_ForceMaxWorkerThreads": "4",
    "COMPlus_GCgen0size": "400000",
}
OPTIONS = ("--engine", "probe", "--wall-rate", 50, "-o", "soak.hotprobe")
WARM_UP_CYCLES = 3
# How far each figure moves by itself: a passing thread, a file being read, the state of the heap.
NOISE = {"threads": 2.0, "descriptors": 2.0, "memory (MB)": 16.0}


@dataclass
class Outcome:
    cycles: int = 0
    kills: int = 0
    slowest_recovery_s: float = 0
    requests: Requests = field(default_factory=lambda: Requests(0, 0))
    files_left: list[str] = field(default_factory=list)
    readings: list[dict[str, float]] = field(default_factory=list)

    def at_start_and_end(self, name: str) -> tuple[float, float]:
        values = [reading[name] for reading in self.readings]
        part = max(3, len(values) // 10)
        return statistics.median(values[:part]), statistics.median(values[-part:])

    def problems(self) -> list[str]:
        problems = [f"left: {file}" for file in self.files_left]
        if self.requests.failed or not self.requests.completed:
            problems.append(f"requests: {self.requests}")
        for name, noise in NOISE.items():
            start, end = self.at_start_and_end(name)
            if end - start > noise:
                problems.append(f"{name} grew from {start:g} to {end:g}")
        return problems

    def __str__(self) -> str:
        figures = {
            "cycles": f"{self.cycles}, {self.kills} of them ended by SIGKILL",
            "requests": f"{self.requests.completed:,}, {self.requests.failed} failed",
            "slowest recovery": f"{self.slowest_recovery_s:.2f} s",
            "files left": str(len(self.files_left)),
            **{
                name: "{:.0f} at the start, {:.0f} at the end".format(*self.at_start_and_end(name))
                for name in NOISE
            },
        }
        return "\n".join(f"{name:18}{value}" for name, value in figures.items())


def read_figures(target: Workload) -> dict[str, float]:
    target.ask("gc")
    return {
        "threads": len(procfs.thread_names(target.pid)),
        "descriptors": len(procfs.descriptors(target.pid)),
        "memory (MB)": procfs.megabytes(target.pid),
    }


def whole_cycle(hotprobe: Hotprobe, target: Workload, cpu_s: float = 0.15) -> None:
    with hotprobe.start_recording(target.pid, *OPTIONS, "--json") as run:
        target.wait_for_cpu(cpu_s)
        quality = run.interrupt().json["quality"]
    assert quality["samples"] > 0 and not quality["partial"], quality
    target.assert_as_it_was()


def killed_cycle(hotprobe: Hotprobe, target: Workload, after_s: float) -> float | None:
    """Returns how long the probe took to leave, or None if hotprobe ended before it could be killed."""
    with hotprobe.start("record", target.pid, "-d", "150ms", *OPTIONS) as run:
        time.sleep(after_s)
        run.process.send_signal(signal.SIGKILL)
        killed = time.monotonic()
        status = run.finish(status=None).status
    assert status in (0, -signal.SIGKILL), run.stderr.text()
    target.wait_until_clean()
    left = time.monotonic()
    # An attach that was under way may still load the probe, which then leaves too.
    time.sleep(0.05)
    if target.traces_in_process():
        target.wait_until_clean()
        left = time.monotonic()
    return left - killed if status else None


def soak(
    cycles: int, kills: int, runtime: str = tools.LATEST, seed: int = 1, is_paced: bool = False
) -> Outcome:
    """A paced load leaves room on the machine for other soaks."""
    cpu_s, pause_ms = (0.02, 20) if is_paced else (0.15, 0)
    generator = random.Random(seed)
    doomed = set(generator.sample(range(cycles), kills))
    outcome = Outcome()
    with contextlib.ExitStack() as stack:
        hotprobe = stack.enter_context(contextlib.closing(Hotprobe()))
        target = stack.enter_context(
            ContainerWorkload(*CHURN, "paced-null-references 20", runtime=runtime, env=STEADY)
        )
        in_its_network = ["nsenter", f"--target={target.pid}", "--net"]
        load = stack.enter_context(Load(target.ask("web"), 4, in_its_network, pause_ms))
        target.wait_for_cpu(2 if is_paced else 5)
        started = time.monotonic()
        for _ in range(WARM_UP_CYCLES):
            whole_cycle(hotprobe, target, cpu_s)
        cycle_s = (time.monotonic() - started) / WARM_UP_CYCLES

        for cycle in range(cycles):
            if cycle in doomed:
                recovery_s = None
                while recovery_s is None:
                    # Squared, because most steps are in the first few milliseconds.
                    recovery_s = killed_cycle(hotprobe, target, generator.random() ** 2 * cycle_s)
                outcome.kills += 1
                outcome.slowest_recovery_s = max(outcome.slowest_recovery_s, recovery_s)
            else:
                whole_cycle(hotprobe, target, cpu_s)
            outcome.cycles += 1
            outcome.readings.append(read_figures(target))
            if outcome.cycles % 100 == 0:
                print(f"cycle {outcome.cycles}: {outcome.readings[-1]}", file=sys.stderr)

        # The next run removes what a killed last cycle left.
        hotprobe("record", target.pid, "-d", "150ms", *OPTIONS)
        outcome.files_left = target.traces() + [str(path) for path in hotprobe.state.iterdir()]
        outcome.requests = load.stop()
        target.assert_serving()
    return outcome


def soak_several(cycles: int, kills: int, runtimes: list[str], seed: int) -> list[Outcome]:
    """One Kestrel for each entry of `runtimes`. They share the cycles."""
    count = len(runtimes)
    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        runs = [
            pool.submit(soak, cycles // count, kills // count, runtime, seed + at, is_paced=count > 1)
            for at, runtime in enumerate(runtimes)
        ]
        return [run.result() for run in runs]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=1000, help="on Kestrel; 0 leaves that part out")
    parser.add_argument("--kills", type=int, help="default: a fifth of the cycles")
    parser.add_argument(
        "--runtime", nargs="+", choices=tools.RUNTIMES, default=[tools.LATEST], help="a Kestrel for each"
    )
    parser.add_argument("--commands", type=int, default=2000, help="mixed; 0 leaves that part out")
    parser.add_argument("--runtimes", nargs="+", choices=tools.RUNTIMES, default=["8", tools.LATEST])
    parser.add_argument("--at-once", type=int, default=8, help="targets of the mixed commands")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    kills = options.cycles // 5 if options.kills is None else options.kills
    problems = []
    try:
        if options.cycles:
            outcomes = soak_several(options.cycles, kills, options.runtime, options.seed)
            for runtime, outcome in zip(options.runtime, outcomes):
                print(f".NET {runtime}", outcome, sep="\n")
                problems += outcome.problems()
        if options.commands:
            print(mixed := mixed_soak(options.commands, options.runtimes, options.at_once, options.seed))
            problems += mixed.problems() + mixed.long_stalls()
    except tools.Missing as missing:
        sys.exit(f"soak: {missing}")
    print(*problems or ["passed"], sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
