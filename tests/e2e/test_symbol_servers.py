"""--symbol-server, against a local server that holds files as a symbol server or a debuginfod does."""

import functools
import http.server
import re
import subprocess
import threading

import pytest
from rig import tools

KEYS = {"symbol-server": "_.debug/elf-buildid-sym-{:0<40}/_.debug", "debuginfod": "buildid/{}/debuginfo"}


@pytest.fixture
def url(tmp_path):
    (tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("kind", KEYS)
def test_symbols_are_fetched_on_request_checked_and_kept(hotprobe, workload, tmp_path, url, kind):
    whole, stripped = tools.built("native") / "libbusy_thread.so", tools.scratch() / "libbusy.so"
    subprocess.run(["strip", "-o", stripped, whole], check=True)
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", whole], text=True))[1]
    served = tmp_path / "served" / KEYS[kind].format(build_id)
    served.parent.mkdir(parents=True)
    target = workload(env={"LD_PRELOAD": str(stripped)})

    def record(*options):
        return hotprobe(
            "record", target.pid, "-d", "500ms", "-e", "cpu", *options, env={"XDG_CACHE_HOME": str(tmp_path)}
        ).text

    served.write_bytes((whole.parent / "libsmall_thread.so").read_bytes())
    text = record("--symbol-server", url)
    assert "not the symbols of that build" in text and "libbusy.so+0x" in text
    served.write_bytes(whole.read_bytes())
    assert "count_for_ever" not in record()
    assert "count_for_ever" in record("--symbol-server", url)
    served.unlink()
    assert "count_for_ever" in record()
