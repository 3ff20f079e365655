"""Microsoft's TraceEvent as the judge of a trace."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from rig import tools


def _as_csharp(type_name: str) -> str:
    """List`1[Int32[]] is List<Int32[]>."""
    brackets = {"[": "<", "]": ">"}
    return re.sub(r"`\d+|(\[[,*]*\])|[][]", lambda found: found[1] or brackets.get(found[0], ""), type_name)


def judge(trace: Path) -> dict[str, Any]:
    """What TraceEvent finds in a file that it must accept. The keys are in tests/judge/Program.cs."""
    command = [tools.dotnet_root(tools.LATEST) / "dotnet", tools.built("judge") / "Judge.dll", trace]
    environment = {**os.environ, "DOTNET_EnableDiagnostics": "0"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"TraceEvent cannot read {trace}:\n{done.stderr}"
    verdict: dict[str, Any] = json.loads(done.stdout)
    for key in ("allocated", "exceptions"):
        verdict[key] = {_as_csharp(name): amount for name, amount in verdict[key].items()}
    return verdict
