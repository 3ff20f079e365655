"""Microsoft's TraceEvent as the judge of a trace."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from rig import tools


def judge(trace: Path) -> dict[str, Any]:
    """What TraceEvent finds in a file that it must accept. The keys are in tests/judge/Program.cs."""
    command = [tools.dotnet_root(tools.LATEST) / "dotnet", tools.built("judge") / "Judge.dll", trace]
    environment = {**os.environ, "DOTNET_EnableDiagnostics": "0"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"TraceEvent cannot read {trace}:\n{done.stderr}"
    verdict: dict[str, Any] = json.loads(done.stdout)
    return verdict
