"""What the PHP extension costs when it is off and when it is on, and how soon its switch takes effect."""

import contextlib
import random
import re
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator

from frame.results import Estimate, Options, Row
from rig import php, tools
from rig.hotprobe import Hotprobe
from rig.php_extension import loaded, start_tracing

SCRIPT = "trace/realistic.php"
ROUNDS = 20


def settings(tracer: str) -> dict[str, object]:
    needed = "tokenizer ctype mbstring"
    if tracer == "hotprobe":
        return {"extension": f"{needed} {loaded()['extension']}"}
    if tracer == "tideways":
        return {"extension": f"{needed} {php.extension('tideways_xhprof')}"}
    if tracer == "xdebug":
        trace = {"xdebug.mode": "trace", "xdebug.collect_return": 1, "xdebug.use_compression": 0}
        files = {"zend_extension": php.extension("xdebug"), "xdebug.output_dir": tools.scratch()}
        return {"extension": needed, **trace, **files}
    return {"extension": needed}


def start(tracer: str, jit: bool = False) -> php.Script:
    return php.Script(SCRIPT, opcache=True, ini={**settings(tracer), **(php.JIT if jit else {})})


def seconds(target: php.Script, rounds: int = ROUNDS, tracer: str = "") -> float:
    """Of one round."""
    target.send(f"{rounds} {tracer}")
    return float(target.stdout.next() or "") / max(rounds, 1)


def instructions(tracer: str, jit: bool = False) -> int:
    """Of three rounds, without the start and the JIT's warming up."""
    ini, first = ({**settings(tracer), **php.JIT}, 10) if jit else (settings(tracer), 0)

    def count(rounds: int) -> int:
        callgrind = [str(tools.program("valgrind")), "--tool=callgrind", "--callgrind-out-file=/dev/null"]
        words = [*callgrind, *php.command(php.SCRIPTS / SCRIPT, opcache=True, ini=ini)]
        done = subprocess.run(words, input=f"{rounds}\n", capture_output=True, text=True, check=True)
        return int(re.findall(r"Collected : (\d+)", done.stderr)[0])

    return count(first + 3) - count(first)


def loaded_but_off(options: Options) -> Iterator[Row]:
    counts = {tracer: instructions(tracer) for tracer in ("none", "hotprobe", "tideways", "xdebug")}
    added = {tracer: Estimate(100 * (count / counts["none"] - 1)) for tracer, count in counts.items()}
    name = "PHP extension loaded but off: added instructions"
    yield Row(name, "%", added["hotprobe"], added["tideways"], "tideways", at_most=1)
    yield Row(name, "%", added["hotprobe"], added["xdebug"], "Xdebug")
    with_jit = Estimate(100 * (instructions("hotprobe", jit=True) / instructions("none", jit=True) - 1))
    yield Row(f"{name}, with the JIT", "%", with_jit, at_most=2)

    # Each window has new processes, because where the code happens to lie changes its speed.
    shuffle = random.Random(options.seed)
    percents = []
    for _ in range(options.count(20)):
        with start("none", jit=True) as plain, start("hotprobe", jit=True) as ours:
            times: dict[php.Script, list[float]] = defaultdict(list)
            for target in (plain, ours):
                seconds(target, 2 * ROUNDS)
            for _ in range(10):
                for target in shuffle.sample([plain, ours], 2):
                    times[target].append(seconds(target, 5))
            percents.append(100 * (statistics.median(times[ours]) / statistics.median(times[plain]) - 1))
    yield Row(
        "PHP extension loaded but off, with the JIT: added time", "%", Estimate.mean(percents), at_most=2
    )


def calls_in_a_round(hotprobe: Hotprobe, target: php.Script) -> int:
    run = start_tracing(hotprobe, target.pid, "--summary", "--json")
    time.sleep(0.2)  # ten times what the switch may take
    seconds(target, 0)
    seconds(target, 1)
    summary = run.interrupt().json
    assert summary["dropped"] == 0
    return int(summary["calls"])


def switched_on(options: Options, hotprobe: Hotprobe, jit: bool) -> Iterator[Row]:
    peers = {} if jit else {"tideways": "tideways", "xdebug": "Xdebug"}  # both turn the JIT off
    with contextlib.ExitStack() as stack:
        targets = {name: stack.enter_context(start(name, jit)) for name in ("none", "hotprobe", *peers)}
        for name in ("none", "hotprobe"):
            seconds(targets[name], 2 * ROUNDS)
        calls = calls_in_a_round(hotprobe, targets["hotprobe"])
        dropped: list[float] = []

        def measure(name: str) -> float:
            if name != "hotprobe":
                return seconds(targets[name], 2 if name == "xdebug" else ROUNDS, name)
            # Every call is written with its values, and read; none is printed.
            with start_tracing(hotprobe, targets[name].pid, "--slower-than", "1h") as run:
                seconds(targets[name], 4)  # the first lap of the ring faults its pages in
                taken = seconds(targets[name])
                count = re.findall(r"([\d,]+) dropped", run.interrupt().stderr)[0]
            dropped.append(100 * int(count.replace(",", "")) / (calls * (ROUNDS + 4)))
            return taken

        shuffle = random.Random(options.seed)
        slowdown, cost_ns = defaultdict(list), defaultdict(list)
        for _ in range(options.count(20)):
            times = {name: measure(name) for name in shuffle.sample(list(targets), len(targets))}
            for name, taken in times.items():
                slowdown[name].append(taken / times["none"])
                cost_ns[name].append(1e9 * (taken - times["none"]) / calls)

    title = f"PHP tracing with arguments{', with the JIT' if jit else ''}"
    for name, unit, figures, goal in (("a call", "ns", cost_ns, 150), ("slowdown", "x", slowdown, 1.4)):
        ours = Estimate.mean(figures["hotprobe"])
        if jit:
            yield Row(f"{title}: {name}", unit, ours)
        for peer, peer_name in peers.items():
            yield Row(f"{title}: {name}", unit, ours, Estimate.mean(figures[peer]), peer_name, at_most=goal)
    yield Row(f"{title}: calls dropped", "%", Estimate.mean(dropped))


def switch(options: Options, hotprobe: Hotprobe, jit: bool) -> Row:
    with start("hotprobe", jit) as target:
        target.send("1000000")
        command = ("trace", target.pid, "-n", 1, "--summary", "--json")
        delays = [hotprobe(*command).json["switch_ns"] / 1e6 for _ in range(options.count(20))]
    name = f"PHP switch takes effect in mid-request{', with the JIT' if jit else ''}"
    return Row(name, "ms", Estimate.mean(delays), at_most=20)


def run(options: Options) -> Iterator[Row]:
    yield from loaded_but_off(options)
    with contextlib.closing(Hotprobe()) as hotprobe:
        for jit in (False, True):
            yield from switched_on(options, hotprobe, jit)
            yield switch(options, hotprobe, jit)
