"""`why` on the shops of examples/, each beside ordinary traffic."""

import shlex

import pytest
from rig import incidents, php, tools
from rig.child import Child
from rig.container import Shape
from rig.load import Load

FULL = pytest.mark.full
MAIN = [("dotnet", "slow-query"), ("dotnet", "native-leak"), ("php", "session-lock")]
SCREEN_LINES = 24
MB = 1 << 20


@pytest.fixture(scope="module")
def env():
    with incidents.dependencies() as found:
        yield found


@pytest.mark.parametrize(
    "runtime, incident", [pytest.param(*each, marks=() if each in MAIN else FULL) for each in incidents.ALL]
)
def test_the_true_cause_comes_first(hotprobe, env, runtime, incident):
    with incidents.running(runtime, [incident], env) as pid:
        live = hotprobe("why", pid, "-o", "seen.hotprobe")
    saved = hotprobe("why", "seen.hotprobe", "--json").json
    first = saved["findings"][0]
    assert incidents.names_cause(first, runtime, incident), live.stdout
    assert first["evidence"] and first["advice"] and f"! {first['title']}" in live.stdout
    assert len(live.stdout.splitlines()) <= SCREEN_LINES
    assert saved["quality"]["longest_pause_ns"] == 0
    if first["next"].startswith("hotprobe report"):
        hotprobe(*shlex.split(first["next"])[1:])


@FULL
@pytest.mark.parametrize(
    "runtime, pair",
    [
        ("dotnet", ("hot-method", "slow-http")),
        ("dotnet", ("lost-semaphore", "n-plus-one")),
        ("dotnet", ("exceptions", "native-leak")),
        ("php", ("slow-query", "dear-helper")),
        ("php", ("rare-slow", "memory-limit")),
    ],
)
def test_two_at_once_are_the_first_two(hotprobe, env, runtime, pair):
    with incidents.running(runtime, pair, env) as pid:
        findings = hotprobe("why", pid, "--json").json["findings"]
    assert all(
        any(incidents.names_cause(each, runtime, name) for each in findings[:2]) for name in pair
    ), findings


@pytest.mark.parametrize("runtime", ["php", pytest.param("dotnet", marks=FULL)])
@pytest.mark.parametrize(
    "load, settle_s",
    [(1, 0), pytest.param(0, 0, marks=FULL), pytest.param(3, 5, marks=FULL)],
    ids=["warming", "idle", "loaded"],
)
def test_a_healthy_shop_has_no_finding(hotprobe, env, runtime, load, settle_s):
    with incidents.running(runtime, [], env, load, settle_s) as pid:
        result = hotprobe("why", pid, "-d", "5s")
    assert "No fault found" in result.stdout and ("Where the time goes" in result.stdout or load == 0)
    (saved,) = hotprobe.folder.glob("hotprobe-*.hotprobe")
    assert hotprobe("why", saved, "--json").json["findings"] == []


@FULL
@pytest.mark.parametrize("version", ["8", "10"])
def test_exceptions_too_cheap_to_be_sampled_are_counted(hotprobe, workload, version):
    target = workload("exceptions 5", runtime=version)
    findings = hotprobe("why", target.pid, "--json").json["findings"]
    assert [finding["kind"] for finding in findings] == ["exception_storm"]
    target.assert_as_it_was()


@FULL
def test_a_server_at_full_speed_has_no_finding(hotprobe, workload, cleanup):
    target = workload()
    cleanup.enter_context(Load(target.ask("web"), 32))
    assert hotprobe("why", target.pid, "--json").json["findings"] == []


def test_record_report_and_the_page_have_the_same_findings(hotprobe, env, tmp_path):
    with incidents.running("php", ["slow-http"], env, settle_s=0.5) as pid:
        recorded = hotprobe("record", pid, "-d", "4s", "-o", "a.hotprobe", "--json").json["findings"]
    assert incidents.names_cause(recorded[0], "php", "slow-http")
    assert hotprobe("report", "a.hotprobe", "--json").json["findings"] == recorded
    assert [each | {"next": ""} for each in hotprobe("why", "a.hotprobe", "--json").json["findings"]] == [
        each | {"next": ""} for each in recorded
    ]


def test_each_replica_on_a_server_is_examined_by_itself(hotprobe, env, serve):
    server = serve()
    link = ("--server", server.url, "--service", "shop")
    for pod, switches in (("ill", ["slow-http"]), ("well", [])):
        with incidents.running("php", switches, env, settle_s=0.5) as pid:
            hotprobe("record", pid, "-d", "4s", *link, "--label", f"pod={pod}")
    report = hotprobe("why", *link, "--from", "10m", "--json").json
    (finding,) = report["findings"]
    assert incidents.names_cause(finding, "php", "slow-http")
    assert finding["replicas"] == ["ill"] and sorted(report["replicas"]) == ["ill", "well"]
    assert "/rates" in hotprobe(*shlex.split(finding["next"])[1:]).stdout
    assert "no profile" in hotprobe("why", *link, "--from", "3h", "--to", "2h", status=1).stderr


def test_every_runtime_is_examined_with_what_it_has(hotprobe, workload, runtime):
    target = workload("contend 8 50", runtime=runtime)
    report = hotprobe("why", target.pid, "-d", "1s", "--json").json
    assert (report["findings"][0]["kind"], report["findings"][0]["method"]) == (
        "lock_contention",
        "Workloads.Faults.UpdateStock",
    )
    assert report["quality"]["cleanup"] == "verified"


def test_it_works_with_diagnostics_off(hotprobe, workload):
    tools.need_root()
    target = workload("contend 8 50", env={"DOTNET_EnableDiagnostics": "0"})
    report = hotprobe("why", target.pid, "-d", "1s", "--json").json
    assert report["findings"][0]["kind"] == "lock_contention"
    assert any("the runtime's events are missing" in note for note in report["notes"])


def test_a_process_behind_a_port_is_examined_like_any_other(hotprobe, workload):
    target = workload("contend 8 50")
    report = hotprobe(
        "why", "--diagnostic-port", f"{target.diagnostics_socket()},connect", "-d", "1s", "--json"
    ).json
    assert report["findings"][0]["kind"] == "lock_contention" and report["engine"] == "probe"


def test_a_command_is_looked_at_until_it_ends(hotprobe):
    report = hotprobe("why", "--json", "--", php.binary(), "-n", "-r", "usleep(300000); exit(3);").json
    assert [each["kind"] for each in report["findings"]] == ["crash"]
    assert "status 3" in report["findings"][0]["evidence"][0]


def test_a_launcher_points_to_the_program_that_it_started(hotprobe, cleanup):
    start = "$child = proc_open([PHP_BINARY, '-n', '-r', $argv[1]], [], $pipes); proc_close($child);"
    work = "while (getrusage()['ru_utime.tv_usec'] < 300000); echo getmypid(), PHP_EOL; fgets(STDIN);"
    launcher = cleanup.enter_context(Child([php.binary(), "-n", "-r", start, work]))
    child = int(launcher.stdout.next())
    assert f"it has started process {child} " in hotprobe("why", launcher.process.pid, "-d", "200ms").stdout
    launcher.send("")
    launcher.process.wait()


def test_memory_is_split_and_growth_has_its_stack(hotprobe, container, readable_runtime):
    target = container(runtime=readable_runtime, shape=Shape(memory_limit=600 * MB))
    before = hotprobe("heap", target.pid, "--json").json["memory"]
    running = hotprobe.start_recording(target.pid, "-e", "memory", "-o", "grown.hotprobe")
    target.ask("leak-native 100")
    running.interrupt()
    after = hotprobe("heap", target.pid, "--json").json["memory"]
    parts = ("gc_heap_bytes", "native_heap_bytes", "code_bytes", "stack_bytes", "file_bytes")
    assert (
        all(after[part] > 0 for part in parts)
        and sum(after[part] for part in parts) == after["resident_bytes"]
    )
    assert after["native_heap_bytes"] - before["native_heap_bytes"] == pytest.approx(100 * MB, abs=12 * MB)
    assert (
        after["gc_heap_bytes"] < 20 * MB
        and 100 * MB < after["container_bytes"] < after["limit_bytes"] == 600 * MB
    )
    assert "Most of it lies outside this heap" in hotprobe("heap", target.pid).stdout

    rows = {
        row["name"]: row
        for row in hotprobe("report", "grown.hotprobe", "--view", "memory", "--json").json["rows"]
    }
    leak = rows["Workloads.NativeMemory.Keep"]
    assert leak["heap"] == "native" and leak["growth_bytes"] == pytest.approx(100 * MB, rel=0.25)
    assert rows.get("Workloads.NativeMemory.UseAndFree", {"growth_bytes": 0})["growth_bytes"] < 5 * MB


@pytest.mark.parametrize(
    "line, message",
    [
        ("why", "name a target"),
        ("why a.hotprobe -d 5s", "go with a running target"),
        ("why 1 --from 10s", "go with a file or a server"),
        ("why 1 -o a.txt", "cannot tell the format"),
    ],
)
def test_what_would_be_ignored_is_refused(hotprobe, line, message):
    assert message in hotprobe(*line.split(), status=2).stderr
