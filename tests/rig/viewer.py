"""The programs that make recordings for the HTML report, and those of web/tests that drive it."""

import functools
import subprocess
from pathlib import Path

from rig import tools


@functools.cache
def program(target: str) -> Path:
    """Builds a CMake target that the default build leaves out."""
    subprocess.run(["cmake", "--build", tools.BUILD, "--target", target], check=True, stdout=2)
    return tools.BUILD / "tools" / target


@functools.cache
def _scripts() -> Path:
    tools.program("chromium")
    subprocess.run([tools.program("npm"), "run", "--silent", "tools"], cwd=tools.ROOT / "web", check=True)
    return tools.ROOT / "web/dist/tools"


def run(script: str, *arguments: object) -> str:
    """Runs web/tests/SCRIPT.ts, and returns what it printed."""
    command = [str(part) for part in (tools.program("node"), _scripts() / f"{script}.js", *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout
