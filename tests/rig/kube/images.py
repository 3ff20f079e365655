"""The images of the cluster, made from what is on this machine."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from rig import php, tools
from rig.hotprobe import BINARY
from rig.kube import settings

HOTPROBE = (
    "localhost/hotprobe:" + re.findall(r"VERSION (\S+) LANG", (tools.ROOT / "CMakeLists.txt").read_text())[0]
)
DOTNET = "localhost/dotnet-app"  # with the tags 1 and 2
PHP = "localhost/php-app:1"
PAUSE = "localhost/pause:1"


def _add(root: Path, source: Path, destination: str | Path) -> None:
    path = root / str(destination).lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, path, copy_function=tools.link_or_copy)
    elif not path.exists():
        tools.link_or_copy(source, path)


def _add_libraries(root: Path, *programs: Path) -> None:
    for path in set(re.findall(r"(/lib\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))):
        _add(root, Path(path), path)


def _pack(root: Path, archive: Path, program: list[str], *names: str) -> None:
    script = tools.ROOT / "scripts/oci-image.sh"
    subprocess.run([script, archive, f"amd64={root}", ",".join(names), *program], check=True)


def make(folder: Path) -> None:
    if archive := os.environ.get("HOTPROBE_TEST_IMAGE"):
        shutil.copy(archive, folder / "hotprobe.tar")
    else:
        name = "localhost/hotprobe:" + (tools.ROOT / "probes/VERSION").read_text().strip()
        subprocess.run(
            [tools.ROOT / "scripts/image.sh", folder / "hotprobe.tar", name, f"amd64={BINARY}"], check=True
        )

    pause = tools.scratch()
    _add(pause, settings.RUNTIME / "bin/catatonit", "pause")
    _pack(pause, folder / "pause.tar", ["/pause", "-P"], PAUSE)

    dotnet = tools.scratch()
    _add(dotnet, tools.dotnet_root("8"), "dotnet")
    _add(dotnet, tools.built("app"), "app")
    _add_libraries(dotnet, *dotnet.glob("dotnet/shared/*/*/libcoreclr.so"), dotnet / "dotnet/dotnet")
    _pack(
        dotnet, folder / "dotnet.tar", ["/dotnet/dotnet", "/app/Workloads.dll"], f"{DOTNET}:1", f"{DOTNET}:2"
    )

    scripts = tools.scratch()
    _add(scripts, php.binary(), "usr/bin/php")
    _add(scripts, Path("/usr/share/zoneinfo/UTC"), "usr/share/zoneinfo/UTC")
    _add(scripts, php.SCRIPTS, "app")
    _add_libraries(scripts, php.binary())
    _pack(scripts, folder / "php.tar", ["/usr/bin/php", "-n"], PHP)
