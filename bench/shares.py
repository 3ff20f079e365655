"""The largest error of a 40/40/20 split, for each way that work can arrive, on a quiet and a full machine."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from frame.results import Estimate, Options, Row
from rig import shares
from rig.hotprobe import Hotprobe
from rig.paced_load import PacedLoad
from rig.workload import HostWorkload, launch_command

SAMPLES = 5000
ARRIVALS = {
    "every 4 ms": "fixed 4000 1500",
    "every 8 ms": "fixed 8000 3000",
    "every 10 ms": "fixed 10000 3000",
    "at random": "random 8000 3000",
    "saturated": "saturated",
    "Kestrel, 125 a second": "",
}


def largest_error(arrivals: str, runtime: str, options: Options) -> float:
    # The default rate takes a minute of CPU time for each figure; `--seconds 50` has it.
    cpu_seconds = options.length(10)
    rate = round(SAMPLES / cpu_seconds)
    with contextlib.ExitStack() as stack:
        command = f"arrivals {arrivals}" if arrivals else "arrivals-calibrate 3000"
        target = stack.enter_context(HostWorkload(command, runtime=runtime, through=["setsid"]))
        if not arrivals:
            stack.enter_context(PacedLoad(target.ask("web").replace("/orders/42", "/job"), 125))
        target.wait_for_cpu(1)
        measured = shares.measure(Hotprobe(), target, cpu_seconds, "--rate", rate, "--max-overhead", 100)
    return max(abs(100 * measured.error(name)) for name in measured.true)


def on_a_quiet_machine(runtime: str, options: Options) -> Iterator[Row]:
    for name, arrivals in ARRIVALS.items():
        error = Estimate(largest_error(arrivals, runtime, options))
        yield Row(f"Largest error, .NET {runtime}, {name}, quiet", "points", error, at_most=2)


def on_a_full_machine(runtime: str, options: Options) -> Iterator[Row]:
    # Targets do not disturb each other more than the load does, so these run side by side.
    with shares.full_machine(), ThreadPoolExecutor(len(ARRIVALS)) as pool:
        errors = [pool.submit(largest_error, each, runtime, options) for each in ARRIVALS.values()]
    for name, error in zip(ARRIVALS, errors):
        yield Row(
            f"Largest error, .NET {runtime}, {name}, full", "points", Estimate(error.result()), at_most=2
        )


def run(options: Options) -> Iterator[Row]:
    launch_command()  # builds the workload, which the threads would otherwise race to do
    for machine in (on_a_quiet_machine, on_a_full_machine):
        for runtime in ("8", "10"):
            yield from machine(runtime, options)
