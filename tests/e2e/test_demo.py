"""The script behind `make demo`."""

import os
import subprocess
from pathlib import Path

from rig import tools


def test_the_demo_finds_the_hot_spot_and_ends_with_the_report(tmp_path):
    tools.program("wrk")
    tools.built("shop")
    env = {
        **os.environ,
        "DEMO_DURATION": "2s",
        "DEMO_OUTPUT": str(tmp_path),
        "HOTPROBE_STATE_DIR": str(tmp_path),
    }
    output = subprocess.check_output([tools.ROOT / "scripts/demo.sh"], env=env, text=True, timeout=120)
    assert "Shop.Catalog.Normalize" in output
    assert Path(output.split()[-1]).read_text().lower().startswith("<!doctype html>")
