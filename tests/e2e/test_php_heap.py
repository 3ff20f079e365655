"""The memory of PHP from outside: what holds it, how it grows, and a death of memory_limit."""

import time
import urllib.error

import pytest
from rig import incidents, php, php_apps, tools
from rig.child import wait_until
from rig.profile import Capture

FULL = pytest.mark.full
BUILDS = [
    *((version, False) for version in php.QUICK_VERSIONS),
    (php.DEBIAN, True),
    *(pytest.param(version, False, marks=FULL) for version in [*php.FULL_VERSIONS, php.MUSL]),
    *(pytest.param(version, True, marks=FULL) for version in ("8.4", "8.5")),
]
TICKET_BYTES = 1024


def types_in(heap):
    return {row["name"]: row for row in heap["types"]}


@pytest.mark.parametrize("version, opcache", BUILDS)
def test_each_root_has_what_it_holds(hotprobe, cleanup, version, opcache):
    script = cleanup.enter_context(php.Script("heap.php", version=version, opcache=opcache, ready=False))
    usage = int(script.stdout.next())
    heap = wait_until(
        lambda: "pause_ns" not in (found := hotprobe("heap", script.pid, "--json").json) and found,
        "it to sleep",
    )
    types = types_in(heap)
    assert heap["bytes"] == pytest.approx(usage, abs=16 << 10)
    assert types["Shop\\Ticket"]["count"] == 12_200 and types["Shop\\Ticket"]["module"] == "heap.php"
    tickets = {
        "Shop\\Desk::$seen": 5000,
        "static $memo in Shop\\lookup()": 3000,
        "$rows in Shop\\serve()": 2000,
    }
    for root, count in (tickets | {"$callback": 1000, "$storage": 700, "$generator": 500}).items():
        assert count * TICKET_BYTES < types[root]["held"] < 1.5 * count * TICKET_BYTES, root
    assert types["$cache"]["held"] == pytest.approx(4 << 20, rel=0.01)
    assert 300_000 < heap["unreachable"]["bytes"] < 400_000
    assert "could not be reached" in heap["notes"][-1]


def test_growth_and_paths_also_from_a_file(hotprobe, cleanup):
    script = cleanup.enter_context(php.Script("heap.php"))
    hotprobe("heap", script.pid, "-o", "before.gcdump")
    script.send("")
    script.stdout.next()
    growth = {
        row["name"]: row
        for row in hotprobe("heap", script.pid, "--base", "before.gcdump", "--json").json["growth"]
    }
    assert growth["Shop\\Ticket"]["count_change"] == 5000
    for target in (script.pid, "before.gcdump"):
        path = hotprobe("heap", target, "--why", "Ticket", "--json").json["why"]["paths"][0]
        assert [step["name"] for step in path["steps"]][-3:] == ["Shop\\Desk::$seen", "array", "Shop\\Ticket"]


def test_a_weak_reference_holds_nothing(hotprobe, cleanup):
    script = cleanup.enter_context(php.Script("weak.php"))
    assert types_in(hotprobe("heap", script.pid, "--json").json)["$all"]["held"] > 8 << 20


def test_a_pause_fails_no_call(hotprobe, cleanup):
    script = cleanup.enter_context(php.Script("timed_wait.php", ini={"extension": "sockets"}))
    # A copy that fits into one wait needs no pause.
    assert sum(hotprobe("heap", script.pid, "--json").json.get("pause_ns", 0) for _ in range(6)) > 0
    script.send("")
    assert script.stdout.next() == "0 interrupted\n"


def test_a_busy_script_is_paused_and_told_so_beforehand(hotprobe, cleanup):
    script = cleanup.enter_context(php.Script("heap.php", 5000))
    result = hotprobe("heap", script.pid, "--json")
    assert "that pauses it for about" in result.stderr and result.json["pause_ns"] > 0
    assert types_in(result.json)["Shop\\Ticket"]["count"] == 12_200
    script.wait_for_cpu(0.1)


@FULL
@pytest.mark.parametrize("opcache", [True, False])
def test_a_pool_gives_the_heap_of_its_largest_request(hotprobe, cleanup, opcache):
    shop = cleanup.enter_context(php_apps.laravel(opcache=opcache))
    assert "was in a request" in hotprobe("heap", shop.pid, "--timeout", "100ms", status=1).stderr
    cleanup.enter_context(shop.begin("/catalog"))
    wait_until(lambda: "sleep" in hotprobe("dump", shop.pid).stdout, "the request to sleep")
    heap = hotprobe("heap", shop.pid, "--json").json
    assert types_in(heap)["Product"]["count"] == 5000 and heap["unreachable"]["bytes"] < 0.05 * heap["bytes"]
    # Without OPcache the framework's code is on the heap too, and is as large.
    data = [row for row in heap["types"] if opcache or row["name"] != "[compiled code]"]
    assert max(data, key=lambda row: row["held"])["name"] == "$catalog in hold_catalog()"


@FULL
def test_a_brief_large_request_is_taken_among_many_small_ones(hotprobe):
    with incidents.dependencies() as env, incidents.running("php", ["memory-limit"], env, settle_s=1) as pid:
        for _ in range(3):
            assert hotprobe("heap", pid, "--json").json["bytes"] > 40 << 20


@pytest.mark.parametrize(
    "version",
    [php.DEBIAN, *(pytest.param(each, marks=FULL) for each in ("7.4", "8.0", "8.4", "8.5", "8.2-zts"))],
)
def test_a_recording_has_the_growth_and_the_death_of_a_script(hotprobe, cleanup, version):
    script = cleanup.enter_context(php.Script("grow.php", version=version, ini={"memory_limit": "64M"}))
    running = Capture(hotprobe, script.pid)
    script.send("")
    profile = running.finish()
    memory = profile.report("memory")
    points = memory["points"]
    assert points[0]["bytes"] < 1 << 20 and max(point["bytes"] for point in points) > 32 << 20
    assert {point["limit_bytes"] for point in points} == {64 << 20}
    assert memory["rows"][0]["name"] == "collect" and memory["rows"][0]["growth_bytes"] > 48 << 20
    (finding,) = (each for each in memory["findings"] if each["kind"] == "out_of_memory")
    error, holders, _ = finding["evidence"]
    assert (
        error.startswith("Allowed memory size of 67108864 bytes exhausted") and finding["method"] == "collect"
    )
    assert (
        error.endswith(f"line {tools.line_with('php/grow.php', '$rows[] =')}")
        and "$rows in collect()" in holders
    )


def test_a_peak_that_falls_is_no_new_growth(hotprobe, cleanup):
    script = cleanup.enter_context(php.Script("falling_peak.php"))
    running = Capture(hotprobe, script.pid)
    script.wait_for_cpu(0.5)
    memory = running.stop().report("memory")
    assert memory["points"][-1]["bytes"] > 40e6 and memory["rows"] == []


@FULL
def test_a_death_after_a_long_plateau_is_seen(hotprobe, cleanup):
    script = cleanup.enter_context(php.Script("plateau.php", ini={"memory_limit": "64M"}))
    running = Capture(hotprobe, script.pid)
    script.send("")
    time.sleep(6)
    script.send("")
    assert "out_of_memory" in [each["kind"] for each in running.finish().report("memory")["findings"]]


def test_a_worker_that_dies_of_its_limit_leaves_what_held_the_memory(hotprobe, cleanup):
    fpm = cleanup.enter_context(php.Fpm("desk", ini={"memory_limit": "64M", "display_errors": 0}))
    running = Capture(hotprobe, fpm.pid)
    with pytest.raises(urllib.error.HTTPError):
        fpm.get("/import/7")
    fpm.get("/blog/a")
    text = running.stop().result.stdout
    assert "GET /import/{id} died of its memory limit" in text and "held by Desk::$seen" in text
