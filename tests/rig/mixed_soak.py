"""Runs every command on targets that unload assemblies, spin and start up, and watches from inside them."""

import contextlib
import random
import re
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from rig import tools
from rig.child import Child, wait_until
from rig.hotprobe import Hotprobe, Result
from rig.workload import HostWorkload, launch_command

CONTROL = "no hotprobe"
STARTUP = "record --startup"
LENGTH = "200ms"
CONTROL_S = 0.7  # about as long as a command takes
RECORD = ("record", "-d", LENGTH, "-o", "soak.hotprobe")
COMMANDS: dict[str, tuple[str, ...]] = {
    CONTROL: (),
    "record": RECORD,
    "record --engine perf": (*RECORD, "--engine", "perf"),
    "record with events": (*RECORD, "-e", "cpu,wall,alloc,lock,exception,gc,jit"),
    "top": ("top", "-d", LENGTH, "--interval", "100ms", "--json"),
    "dump": ("dump",),
    "doctor": ("doctor",),
    "heap": ("heap", "--json"),
    "counters": ("counters", "--json"),  # until its first value
    "collect": ("collect", "-d", LENGTH, "-o", "soak.nettrace"),
    STARTUP: ("record", "--startup", "-o", "soak.hotprobe"),
}
# A target that starts up is a new process for each command, which comes as soon as it has a socket.
STARTS_UP = "starts up"
KINDS = {
    "unloads": ("plug-in-churn 20",),
    "unloads now and then": ("plug-in-churn 700",),
    "spins": ("spin-hand-over",),
    STARTS_UP: (),
}
HANG_S = 30.0
# A stall stands out if it passes twice the control's longest by this much, after the pause that was reported.
STALL_MARGIN_S = 0.25


@dataclass
class Trial:
    command: str
    target: str
    stall_s: float | None = None  # unknown if the target died or hung
    reported_s: float = 0
    refused: bool = False
    death: str = ""
    hang: str = ""
    failure: str = ""  # of hotprobe

    def problem(self) -> str:
        what = self.death or self.hang or self.failure
        return what and f"{self.command} on {self.target}: {what}"

    def judge(self, result: Result) -> None:
        self.refused = result.status == 1 and "--force" in result.stderr
        if result.status != 0 and not self.refused:
            self.failure = f"exit {result.status}: {result.text.strip()[-400:]}"
        if pause := re.search(r'"pause_ns": (\d+)', result.stdout):
            self.reported_s = int(pause[1]) / 1e9


@dataclass
class Outcome:
    trials: list[Trial] = field(default_factory=list)

    def problems(self) -> list[str]:
        return [trial.problem() for trial in self.trials if trial.problem()]

    def stalls(self, command: str) -> list[float]:
        return [t.stall_s for t in self.trials if t.command == command and t.stall_s is not None]

    def long_stalls(self) -> list[str]:
        """Each kind of target is compared with its own control."""
        control: dict[str, float] = defaultdict(float)
        for trial in self.trials:
            if trial.command == CONTROL:
                control[trial.target] = max(control[trial.target], trial.stall_s or 0)
        return [
            f"{t.command} on {t.target}: stalled for {t.stall_s:.2f} s, reported {t.reported_s:.2f} s; "
            f"{control[t.target]:.2f} s with no hotprobe"
            for t in self.trials
            if t.stall_s and t.stall_s - t.reported_s > 2 * control[t.target] + STALL_MARGIN_S
        ]

    def __str__(self) -> str:
        rows = [["", "runs", "refused", "deaths", "hangs", "median stall", "longest", "reported"]]
        for command in COMMANDS:
            trials = [trial for trial in self.trials if trial.command == command]
            stalls = self.stalls(command) or [0]
            reported_s = max((trial.reported_s for trial in trials), default=0)
            counts = (
                len(trials),
                sum(trial.refused for trial in trials),
                sum(bool(trial.death) for trial in trials),
                sum(bool(trial.hang) for trial in trials),
            )
            times = (statistics.median(stalls), max(stalls), reported_s)
            rows.append([command, *map(str, counts), *(f"{1000 * s:.0f} ms" for s in times)])
        return "\n".join(f"{name:22}" + "".join(f"{cell:>13}" for cell in cells) for name, *cells in rows)


class YoungWorkload(HostWorkload):
    """Not waited for, so that a command meets it while it starts."""

    def _await_ready(self) -> None:
        self.pid = self.process.pid
        wait_until(lambda: list(self.tmp.glob("dotnet-diagnostic-*")), "a diagnostics socket", step=0.002)


class Lane:
    """One kind of target on one runtime, under one command after another."""

    def __init__(self, kind: str, runtime: str) -> None:
        self._kind = kind
        self._runtime = runtime
        self._modes = ("heartbeat", *KINDS[kind])
        self._hotprobe = Hotprobe()
        self._target: HostWorkload | None = None

    def close(self) -> None:
        self._hotprobe.close()
        self._end_target()

    def run(self, command: str) -> Trial:
        trial = Trial(command, f".NET {self._runtime} that {self._kind}")
        if command == STARTUP:
            self._start_under_hotprobe(trial)
        else:
            self._attach(trial)
        if trial.death or trial.hang or self._kind == STARTS_UP:
            self._end_target()
        return trial

    def _end_target(self) -> None:
        if self._target:
            self._target.close()
        self._target = None

    def _ready_target(self) -> HostWorkload:
        if self._kind == STARTS_UP:
            self._target = YoungWorkload(*self._modes, runtime=self._runtime)
            return self._target
        self._target = self._target or HostWorkload(*self._modes, runtime=self._runtime)
        self._target.ask("heartbeat-gap")
        return self._target

    def _run_hotprobe(self, trial: Trial, *arguments: object) -> Result | None:
        with self._hotprobe.start(*COMMANDS[trial.command], *arguments) as run:
            try:
                if trial.command == "counters" and run.stdout.next():
                    run.kill(signal.SIGINT)
                result = run.finish(status=None)
            except (subprocess.TimeoutExpired, TimeoutError):
                trial.hang = f"hotprobe did not end: {run.stderr.text()[-400:]}"
                return None
        trial.judge(result)
        return result

    def _attach(self, trial: Trial) -> None:
        target = self._ready_target()
        if trial.command == CONTROL:
            time.sleep(CONTROL_S)
        else:
            self._run_hotprobe(trial, target.pid)
        if self._kind == STARTS_UP and self._next_line(trial, target) is None:
            return
        if (gap_ns := self._ask(trial, target, "heartbeat-gap")) is not None:
            trial.stall_s = int(gap_ns) / 1e9
            # It collects, which beside a spin can freeze an older runtime with no help from hotprobe.
            if self._kind != "spins":
                self._ask(trial, target, "ping")

    def _ask(self, trial: Trial, target: Child, question: str) -> str | None:
        with contextlib.suppress(BrokenPipeError):
            target.send(question)
        return self._next_line(trial, target)

    @staticmethod
    def _next_line(trial: Trial, target: Child) -> str | None:
        try:
            line = target.stdout.next(HANG_S)
        except TimeoutError:
            trial.hang = f"no answer in {HANG_S:g} s"
            return None
        if line is None:
            trial.death = f"it ended with {target.process.wait()}: {target.stderr.text(1)[:400]}"
        return line

    def _start_under_hotprobe(self, trial: Trial) -> None:
        program = (*launch_command(self._runtime), *self._modes, "heartbeat-until 300")
        if (result := self._run_hotprobe(trial, "--", *program)) is None:
            return
        if gap := re.search(r"heartbeat-gap (\d+)", result.stderr):
            trial.stall_s = int(gap[1]) / 1e9
        if not gap or "exited with status 0" not in result.stderr:
            trial.death = f"it did not exit by itself: {result.stderr[-400:]}"


def schedule(count: int, lanes: int, generator: random.Random) -> list[list[str]]:
    """`count` commands, each as often as any other, and as many controls as there are of one."""
    rounds, extra = divmod(count, len(COMMANDS) - 1)
    commands = [name for name in COMMANDS for _ in range(rounds)]
    commands += generator.sample([name for name in COMMANDS if name != CONTROL], extra)
    plans = [commands[lane::lanes] for lane in range(lanes)]
    for plan in plans:
        generator.shuffle(plan)
    return plans


def mixed_soak(
    count: int, runtimes: Sequence[str] = ("8", tools.LATEST), at_once: int = 8, seed: int = 1
) -> Outcome:
    targets = [(kind, runtime) for kind in KINDS for runtime in runtimes]
    for runtime in runtimes:
        launch_command(runtime)  # it makes shared copies, which must not happen in two threads
    outcome = Outcome()
    lock = threading.Lock()

    def run_lane(target: tuple[str, str], plan: list[str]) -> None:
        with contextlib.closing(Lane(*target)) as lane:
            for command in plan:
                trial = lane.run(command)
                with lock:
                    outcome.trials.append(trial)
                    if trial.problem() or len(outcome.trials) % 200 == 0:
                        print(f"{len(outcome.trials)} done. {trial.problem()}", file=sys.stderr)

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(run_lane, targets, schedule(count, len(targets), random.Random(seed))))
    return outcome
