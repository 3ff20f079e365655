"""framework_manifest.py FOLDER: prints the .deps.json of a shared framework, which lists its files."""

import json
import sys
from pathlib import Path

folder = Path(sys.argv[1])
library = f"{folder.parent.name}/{folder.name}"
target = ".NETCoreApp/linux-x64"
assets: dict[str, dict[str, object]] = {
    "runtime": {path.name: {} for path in folder.glob("*.dll")},
    "native": {path.name: {} for path in folder.glob("*.so")},
}
manifest = {
    "runtimeTarget": {"name": target},
    "targets": {target: {library: assets}},
    "libraries": {library: {"type": "package", "serviceable": False, "sha512": ""}},
    "runtimes": {"linux-x64": ["linux", "unix-x64", "unix", "any", "base"]},
}
print(json.dumps(manifest))
