"""HTTP requests at a fixed rate on one connection, as k6 and wrk2 send them: paced_load.py URL PER_SECOND"""

import http.client
import sys
import time
import urllib.parse

from rig import tools
from rig.child import Child


class PacedLoad(Child):
    def __init__(self, url: str, per_second: float) -> None:
        command = [sys.executable, "-m", "rig.paced_load", url, str(per_second)]
        super().__init__(command, {"PYTHONPATH": str(tools.ROOT / "tests")})


def send(url: str, per_second: float, for_seconds: float = 3600) -> None:
    parts = urllib.parse.urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    end = time.monotonic() + for_seconds
    while time.monotonic() < end:
        time.sleep(-time.monotonic() % (1 / per_second))
        connection.request("GET", parts.path)
        connection.getresponse().read()


if __name__ == "__main__":
    send(sys.argv[1], float(sys.argv[2]))
