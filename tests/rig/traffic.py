"""traffic.py URL PATH=PER_SECOND...: each path at its own rate, whether or not the answers come."""

import asyncio
import contextlib
import itertools
import random
import sys
import time
import urllib.parse
from collections.abc import Mapping

from rig import tools
from rig.child import Child

MOST_OPEN = 60  # requests of one path, as clients give up


class Traffic(Child):
    """A * in a path counts up."""

    def __init__(self, url: str, rates: Mapping[str, float]) -> None:
        words = [f"{path}={rate}" for path, rate in rates.items()]
        super().__init__(
            [sys.executable, "-m", "rig.traffic", url, *words], {"PYTHONPATH": str(tools.ROOT / "tests")}
        )


async def _get(port: int | None, path: str) -> None:
    with contextlib.suppress(OSError):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.closing(writer):
            writer.write(f"GET {path} HTTP/1.0\r\nHost: shop\r\n\r\n".encode())
            await reader.read()


async def _send(port: int | None, path: str, per_second: float) -> None:
    unanswered: set[asyncio.Task[None]] = set()
    due = time.monotonic()
    for number in itertools.count(1):
        due += random.uniform(0.5, 1.5) / per_second
        await asyncio.sleep(due - time.monotonic())
        if len(unanswered) < MOST_OPEN:
            request = asyncio.create_task(_get(port, path.replace("*", str(number))))
            unanswered.add(request)
            request.add_done_callback(unanswered.discard)


async def _send_all(url: str, *words: str) -> None:
    rates = (word.rpartition("=") for word in words)
    await asyncio.gather(
        *(_send(urllib.parse.urlsplit(url).port, path, float(rate)) for path, _, rate in rates)
    )


if __name__ == "__main__":
    asyncio.run(_send_all(*sys.argv[1:]))
