"""How far a profile of the "arrivals" workload is from the split that it measured itself."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rig import procfs
from rig.child import Child, wait_until
from rig.hotprobe import Hotprobe
from rig.profile import Capture, Profile
from rig.workload import Workload

JOB = "Workloads.Arrivals.RunJob"
# All that the chart's agent has. With root's other rights gone, perf events on each CPU are refused too.
AGENT_RIGHTS = ["setpriv", "--bounding-set=-all,+sys_ptrace,+dac_override,+setuid,+setgid", "--no-new-privs"]


@contextlib.contextmanager
def busy_processes(count: int, through: Sequence[str] = ()) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(Child([*through, "sh", "-c", "while :; do :; done"]))
        yield


def full_machine() -> contextlib.AbstractContextManager[None]:
    """Three for each core, each in a session and so a scheduling group of its own, like other services."""
    return busy_processes(3 * len(os.sched_getaffinity(0)), ["setsid"])


def one_core() -> list[str]:
    """The words that keep a command on a core, the same for all."""
    return ["taskset", "-c", str(max(os.sched_getaffinity(0)))]


@dataclass(frozen=True)
class Shares:
    true: dict[str, float]
    sampled: dict[str, float]
    samples: int
    true_seconds: float
    sampled_seconds: float
    profile: Profile

    def error(self, name: str) -> float:
        return self.sampled[name] - self.true[name]


def measure(
    hotprobe: Hotprobe, target: Workload, cpu_seconds: float, *options: object, through: Sequence[str] = ()
) -> Shares:
    """Records while the target uses that much CPU time."""
    running = Capture(hotprobe, target.pid, *options, through=through)
    before = target.ask("arrivals-truth")
    goal = procfs.cpu_seconds(target.pid) + cpu_seconds
    # Seldom, so that a quiet machine stays quiet.
    wait_until(lambda: procfs.cpu_seconds(target.pid) >= goal, "the work", 60 + 60 * cpu_seconds, step=0.25)
    used = {name: spent - before[name] for name, spent in target.ask("arrivals-truth").items()}
    profile = running.stop()
    jobs = profile.cpu.where(lambda stack: used.keys() & stack)
    return Shares(
        true={name: spent / sum(used.values()) for name, spent in used.items()},
        sampled={name: jobs.share(name) for name in used},
        samples=profile.rows("methods", "-e", "cpu")[JOB]["total_samples"],
        true_seconds=sum(used.values()) / 1e9,
        sampled_seconds=jobs.total / 1e6,
        profile=profile,
    )
