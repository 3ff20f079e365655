"""The script behind `make demo`."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from rig import tools


@pytest.mark.parametrize("part, hot_spot", [("dotnet", "Shop.Catalog.Search"), ("php", "Catalog::normalize")])
def test_the_demo_finds_the_hot_spot_and_ends_with_the_planted_cause(tmp_path, part, hot_spot):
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
    report = re.search(r"^Open the report: (.*)", output, re.MULTILINE)[1]
    assert Path(report).read_text().lower().startswith("<!doctype html>")
    first = output.partition("$ hotprobe why")[2].split("\n! ")[1]
    assert "GET /recommendations" in first and re.search(r"Products\.(cs|php):\d+", first)
