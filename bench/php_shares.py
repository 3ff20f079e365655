"""How far PHP's CPU shares are from those that the script measured itself, under every kind of load."""

import contextlib
import json
import math
import os
from collections.abc import Iterator

from frame.results import Estimate, Options, Row
from rig import php, php_shares
from rig.hotprobe import Hotprobe
from rig.php_shares import PHASES, SLEEPER, Jobs, Shares
from rig.profile import Profile
from rig.shares import full_machine

SAMPLES = 5000
# 5,000 samples at the default of 99 Hz take minutes for each row. RATE=99 measures just that.
RATE = int(os.environ.get("RATE", 999))
ARRIVALS = {
    "every 4 ms": Jobs("fixed", 4, 1.5),
    "every 8 ms": Jobs("fixed", 8, 3),
    "every 10 ms": Jobs("fixed", 10, 4),
    "at random": Jobs("random", 3, 1.5),
    "in saturation": Jobs("saturated", 0, 1.5),
}


def error_of(shares: Shares, name: str, with_sign: bool = False) -> Estimate:
    error, truth = shares.error(name), shares.true[name]
    return Estimate(
        100 * (error if with_sign else abs(error)), 196 * math.sqrt(truth * (1 - truth) / shares.samples)
    )


def take(target: php_shares.Script | php_shares.Pool, jobs: Jobs, samples: int) -> Shares:
    """A short trial shows how much work gives that many samples."""
    with contextlib.closing(Hotprobe()) as hotprobe:
        trial = php_shares.measure(hotprobe, target, jobs, samples / RATE / 10, "--rate", RATE)
        return php_shares.measure(
            hotprobe, target, jobs, trial.true_seconds * samples / trial.samples, "--rate", RATE
        )


def known_split(machine: str, workers: int, options: Options) -> Iterator[Row]:
    results = []
    for name, jobs in ARRIVALS.items():
        with php_shares.pool(workers) as pool:
            results.append(take(pool, jobs, options.size(SAMPLES)))
        largest = max((error_of(results[-1], phase) for phase in PHASES), key=lambda error: error.value)
        yield Row(
            f"PHP: largest error of a split, work {name}, {machine} machine", "points", largest, at_most=2
        )
    worst = max(results, key=lambda shares: abs(shares.error(SLEEPER)))
    name = f"PHP: largest error of the call that sleeps, {machine} machine"
    yield Row(name, "points", error_of(worst, SLEEPER, with_sign=True), at_most=2, at_least=-2)


def short_script(options: Options) -> Row:
    found = []
    with contextlib.closing(Hotprobe()) as hotprobe:
        path = hotprobe.folder / "short.hotprobe"
        for _ in range(options.count(20)):
            result = hotprobe("record", "-o", path, "--", *php.command(php.SCRIPTS / "short.php"))
            used_ns = 1000 * json.loads(result.stdout.splitlines()[0])
            row = Profile(hotprobe, path, result).rows("methods", "-e", "cpu").get("compute")
            found.append(100 * row["total"] / used_ns if row else 0)
    return Row("PHP: CPU time shown for a function of 30 ms, of what it used", "%", Estimate.mean(found))


def run(options: Options) -> Iterator[Row]:
    yield short_script(options)
    yield from known_split("quiet", 1, options)
    with full_machine():
        yield from known_split("full", 4, options)
