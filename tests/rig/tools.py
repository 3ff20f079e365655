"""Where things are: the checkout, what `make` built, and what scripts/setup.sh installed."""

import atexit
import functools
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("HOTPROBE_CACHE") or Path.home() / ".cache/hotprobe")
# The name of the emulated machine that we run in, if we do. It has no compilers, so all is built beforehand.
GUEST = os.environ.get("HOTPROBE_GUEST")
CPU = platform.machine()
NATIVE_BUILD = BUILD / "arm64" if GUEST and CPU == "aarch64" else BUILD

RUNTIMES = {
    "3.1": "3.1.32",
    "6": "6.0.36",
    "7": "7.0.20",
    "8": "8.0.15",
    "9": "9.0.23",
    "10": "10.0.0",
    "11": "11.0.0",
}
for _version in ("8.0.22", "8.0.31"):  # what setup.sh takes from NuGet: without micromamba, and for arm64
    if (CACHE / f"dotnet-{_version}").exists():
        RUNTIMES["8"] = _version
LATEST = "10"
ONLY_IN_FULL_TESTS = ("7", "9")


class Missing(Exception):
    """This machine lacks a prerequisite. A test that raises it is skipped."""


def installed(path: Path) -> Path:
    if not path.exists():
        needs = "" if shutil.which("micromamba") else ", with micromamba on PATH for what conda-forge has"
        raise Missing(f"{path} is missing: run scripts/setup.sh e2e{needs}")
    return path


def program(name: str) -> Path:
    """A pinned tool of the cache, such as pprof or dotnet-trace, or else one of the system."""
    found = shutil.which(name, path=f"{CACHE}/bin:{os.environ['PATH']}:/usr/sbin")
    if not found:
        raise Missing(f"{name} is not installed: run scripts/setup.sh e2e")
    return Path(found)


def dotnet_root(runtime: str) -> Path:
    return installed(CACHE / f"dotnet-{RUNTIMES[runtime]}/lib/dotnet")


def line_with(source: str, text: str) -> int:
    """The number of the only line that has that text, in a file below tests/workloads."""
    lines = (ROOT / "tests/workloads" / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


def need_root() -> None:
    if os.geteuid() != 0:
        raise Missing("needs root")


def need_unprivileged_perf() -> None:
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        raise Missing("needs kernel.perf_event_paranoid=2")


def as_user(uid: int | None) -> list[str]:
    """The words that run a command as that user, and in the group of the same number."""
    if uid is None:
        return []
    need_root()
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


@functools.cache
def built(name: str) -> Path:
    """The folder build/workloads/NAME, brought up to date."""
    if GUEST:
        return installed((NATIVE_BUILD if name == "native" else BUILD) / "workloads" / name)
    folder = f"build/workloads/{name}"
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    subprocess.run(["make", "-s", f"{folder}/.built"], cwd=ROOT, env=environment, check=True)
    return ROOT / folder


@functools.cache
def _scratch_root() -> Path:
    root = Path(tempfile.mkdtemp(prefix="rig-", dir="/tmp"))
    root.chmod(0o755)
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


def scratch(mode: int = 0o755) -> Path:
    """A new folder that any user can reach, with a path short enough for sockets. It goes when we exit."""
    folder = Path(tempfile.mkdtemp(prefix="", dir=_scratch_root()))
    folder.chmod(mode)
    return folder


def link_or_copy(source: str | Path, destination: str | Path) -> None:
    try:
        os.link(os.path.realpath(source), destination)
    except OSError:
        shutil.copy2(source, destination)


@functools.cache
def public(path: Path) -> Path:
    """The same file or folder where other users can read it, which a home folder seldom allows."""
    copy = scratch() / path.name
    if path.is_dir():
        shutil.copytree(path, copy, copy_function=link_or_copy)
    else:
        shutil.copy2(path, copy)
    return copy
