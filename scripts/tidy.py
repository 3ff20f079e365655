"""Runs clang-tidy on the units of a build, but for those that passed with the same inputs."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("TIDY_BUILD", "build")
CACHE = Path(os.environ.get("HOTPROBE_CACHE") or Path.home() / ".cache/hotprobe")
PASSED = CACHE / "tidy-passed"
# The compile commands are g++'s.
TIDY = [str(CACHE / "bin/clang-tidy"), "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
TIDY += ["--extra-arg=-Wno-deprecated-declarations"]  # reported inside the std::stable_sort of libstdc++ 12
SETTINGS = (ROOT / ".clang-tidy").read_bytes() + subprocess.check_output([*TIDY, "--version"])


def fingerprint(command: str, folder: str) -> str:
    """Of the command and of every file that it reads, wherever the checkout is."""
    words = shlex.split(command)
    output = words.index("-o")
    rule = subprocess.run(
        [*words[:output], *words[output + 2 :], "-M"], cwd=folder, capture_output=True, text=True
    ).stdout
    digest = hashlib.sha256(SETTINGS + command.replace(str(ROOT), "").encode())
    for path in shlex.split(rule.replace("\\\n", " "))[1:]:
        digest.update(Path(folder, path).read_bytes().replace(bytes(ROOT), b""))
    return digest.hexdigest()


def sources(unit: Path) -> list[Path]:
    """The checkout's files that are compiled as this unit. One that only embeds bytes has none."""
    if not unit.is_relative_to(BUILD):
        return [unit]
    if unit.parent.name != "Unity":
        return []
    return [Path(path) for path in re.findall(r'^#include "(.+)"', unit.read_text(), re.MULTILINE)]


def check(entry: dict[str, str]) -> bool:
    mark = PASSED / fingerprint(entry["command"], entry["directory"])
    if mark.exists():
        return True
    result = subprocess.run([*TIDY, "-p", entry["directory"], entry["file"]], capture_output=True, text=True)
    if result.returncode == 0:
        mark.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def entries_of_other_cpu() -> list[dict[str, str]]:
    """What only the cross build compiles."""
    listings = [path for arch in ("amd64", "arm64") for path in BUILD.glob(f"{arch}/compile_commands.json")]
    entries = [entry for listing in listings for entry in json.loads(listing.read_text())]
    return [entry for entry in entries if re.search(r"probes/arch/|/arch\.dir/", entry["file"])]


def main() -> int:
    """Arguments narrow the run to the units with a file under those paths."""
    PASSED.mkdir(parents=True, exist_ok=True)
    wanted = [Path(path).resolve() for path in sys.argv[1:]] or [ROOT]
    units = {
        entry["file"]: entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text()) + entries_of_other_cpu()
        if any(file.is_relative_to(path) for file in sources(Path(entry["file"])) for path in wanted)
    }
    # The largest first, so that the cores end together.
    entries = sorted(units.values(), key=lambda entry: -len(sources(Path(entry["file"]))))
    with ThreadPoolExecutor(int(os.environ.get("JOBS") or len(os.sched_getaffinity(0)))) as pool:
        results = list(pool.map(check, entries))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
