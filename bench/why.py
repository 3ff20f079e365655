"""`why` on the incidents of examples/: how often it is right, and how soon."""

import concurrent.futures
import itertools
import sys
import time
from collections.abc import Iterator
from typing import Any

from frame.results import Estimate, Options, Row
from rig import incidents
from rig.hotprobe import Hotprobe

# The traffic's scale, and the time since the start.
HEALTHY = {"idle": (0, 0), "loaded": (3, 8), "warming up": (1, 0)}


def ask(
    runtime: str, names: list[str], env: dict[str, str], load: float = 1, settle_s: float = 3
) -> tuple[list[Any], float]:
    with incidents.running(runtime, names, env, load, settle_s) as pid:
        started = time.monotonic()
        findings = Hotprobe()("why", pid, "--json").json["findings"]
        return findings, time.monotonic() - started


def run(options: Options) -> Iterator[Row]:
    # A .NET shop and a PHP shop run at a time, but a host can be full for only one.
    with incidents.dependencies() as env, concurrent.futures.ThreadPoolExecutor(2) as pool:

        def diagnose(runtime: str, name: str) -> tuple[bool, float]:
            findings, seconds = ask(runtime, [name], env)
            is_right = bool(findings) and incidents.names_cause(findings[0], runtime, name)
            if not is_right:
                print(f"why: {runtime}, {name}: {findings[:2]}", file=sys.stderr)
            return is_right, seconds

        def diagnose_all(runtime: str) -> list[tuple[bool, float]]:
            names = [name for name in incidents.CAUSES[runtime] if name != "busy-host"]
            return [diagnose(runtime, name) for name in names * options.count(3)]

        def count_alarms(runtime: str) -> int:
            alarms = 0
            for state in itertools.islice(itertools.cycle(HEALTHY), options.size(25)):
                if findings := ask(runtime, [], env, *HEALTHY[state])[0]:
                    print(f"why: {runtime}, {state}: {findings}", file=sys.stderr)
                    alarms += 1
            return alarms

        runs = [each for part in pool.map(diagnose_all, incidents.CAUSES) for each in part]
        runs += [diagnose(runtime, "busy-host") for runtime in [*incidents.CAUSES] * options.count(3)]
        right = 100 * sum(is_right for is_right, _ in runs) / len(runs)
        yield Row(
            f"why: true cause first, with its line, in {len(runs)} runs", "%", Estimate(right), at_least=95
        )
        yield Row(
            "  longest time to the answer", "s", Estimate(max(seconds for _, seconds in runs)), at_most=15
        )
        alarms = sum(pool.map(count_alarms, incidents.CAUSES))
        yield Row(
            f"  findings in {2 * options.size(25)} runs on healthy shops", "runs", Estimate(alarms), at_most=0
        )
