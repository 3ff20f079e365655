"""The router beside socat: one stream from a TCP port to a Unix socket, to a fast and to a slow reader."""

import random
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from frame.results import Estimate, Options, Row
from rig import procfs, tools
from rig.bridge import Server, connect_unix, receive_exactly
from rig.child import Child, wait_until
from rig.hotprobe import Hotprobe
from rig.route import PROCESS_INFO, Route

# Its length is a prime, so a piece that is lost, doubled or moved changes what follows it.
BLOCK = random.Random(1).randbytes(4_194_301)
SLOW_PAUSE_S = 0.001
SLOW_PIECE = 1 << 15


def send_for_ever(connection: socket.socket) -> None:
    receive_exactly(connection, len(PROCESS_INFO))
    while True:
        connection.sendall(BLOCK)


def megabytes_per_second(path: Path, seconds: float, slow: bool) -> float:
    """Every byte is compared with the one that was sent."""
    buffer = memoryview(bytearray(SLOW_PIECE if slow else 1 << 18))
    twice = BLOCK * 2
    total = 0
    with connect_unix(path) as tool:
        tool.sendall(PROCESS_INFO)
        started = time.monotonic()
        while (elapsed := time.monotonic() - started) < seconds:
            size = tool.recv_into(buffer)
            assert size and twice.startswith(buffer[:size], total % len(BLOCK)), f"wrong bytes after {total}"
            total += size
            if slow:
                time.sleep(SLOW_PAUSE_S)
    return total / 1e6 / elapsed


def run(options: Options) -> Iterator[Row]:
    order = random.Random(options.seed)
    theirs = tools.scratch() / "socat"
    with (
        Server(send_for_ever) as source,
        Child([tools.program("socat"), f"UNIX-LISTEN:{theirs},fork", f"TCP:{source.address}"]),
    ):
        route = Route(Hotprobe(), "server-client", "-tcpc", source.address)
        with route.run:
            wait_until(theirs.exists, "socat")
            for reader in ("fast", "slow"):
                rates: dict[Path, list[float]] = {route.socket: [], theirs: []}
                for _ in range(options.count(10)):
                    for path in order.sample(list(rates), 2):
                        rates[path].append(megabytes_per_second(path, options.length(1), reader == "slow"))
                ours, peer = rates.values()
                name = f"Router, {reader} reader"
                yield Row(name, "MB/s", Estimate.mean(ours), Estimate.mean(peer), "socat")
                shares = [100 * mine / other for mine, other in zip(ours, peer)]
                yield Row(f"{name}: share of socat's throughput", "%", Estimate.mean(shares), at_least=80)
            yield Row("Router: peak memory", "MB", Estimate(procfs.megabytes(route.pid, "VmHWM")), at_most=10)
