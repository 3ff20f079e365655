"""The script behind `make demo`."""

import os
import subprocess
from pathlib import Path

import pytest
from rig import tools


@pytest.mark.parametrize("part, hot_spot", [("dotnet", "Shop.Catalog.Search"), ("php", "Catalog::normalize")])
def test_the_demo_finds_the_hot_spot_and_ends_with_the_report(tmp_path, part, hot_spot):
    tools.program("wrk")
    tools.built("shop") if part == "dotnet" else tools.program("php")
    env = {
        **os.environ,
        "DEMO_DURATION": "2s",
        "DEMO_OUTPUT": str(tmp_path),
        "HOTPROBE_STATE_DIR": str(tmp_path),
    }
    output = subprocess.check_output([tools.ROOT / "scripts/demo.sh", part], env=env, text=True, timeout=120)
    assert hot_spot in output
    assert Path(output.split()[-1]).read_text().lower().startswith("<!doctype html>")
