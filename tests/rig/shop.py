"""The sample service of examples/shop."""

import re
from collections.abc import Mapping
from pathlib import Path

from rig import tools
from rig.child import Child


def command(*arguments: str) -> list[str | Path]:
    assembly = tools.built("shop") / "Shop.dll"
    return [tools.ROOT / "scripts/dotnet.sh", assembly, "--urls", "http://127.0.0.1:0", *arguments]


class Shop(Child):
    def __init__(self, *arguments: str, env: Mapping[str, str] | None = None) -> None:
        super().__init__(command(*arguments), {"TMPDIR": str(tools.scratch()), **(env or {})})
        self.pid = self.process.pid
        while (line := self.stdout.next()) is not None:
            if address := re.search(r"http://127\.0\.0\.1:\d+", line):
                self.url = address[0]
                return
        raise AssertionError(f"the shop did not start:\n{self.stderr.text(wait_for_end=1)}")
