"""The processes that benchmarks profile."""

import contextlib
import os
from collections.abc import Iterator, Mapping

from frame.results import Options
from rig.load import Load
from rig.workload import HostWorkload, Workload

# Long enough for tiered compilation to finish.
KESTREL_WARM_UP_CPU_S = 12


def _on(cores: list[int], options: Options) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores))] if options.pin else []


def target_cores(options: Options) -> list[str]:
    return _on(sorted(os.sched_getaffinity(0))[:-1], options)


def spare_core(options: Options) -> list[str]:
    return _on(sorted(os.sched_getaffinity(0))[-1:], options)


@contextlib.contextmanager
def loaded_kestrel(
    options: Options, connections: int = 32, env: Mapping[str, str] | None = None
) -> Iterator[Workload]:
    with HostWorkload(env=env, through=target_cores(options)) as target:
        with Load(target.ask("web"), connections, spare_core(options)) as load:
            target.wait_for_cpu(KESTREL_WARM_UP_CPU_S)
            yield target
            requests = load.stop()
            assert requests.failed == 0, requests
