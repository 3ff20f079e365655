"""PHP with nothing installed in it: ps, doctor, record and dump."""

import signal
import subprocess
import sys

import pytest
from rig import php, procfs, tools, viewer
from rig.child import Child, wait_until
from rig.load import Load
from rig.profile import Capture, Profile, sampling_margin

VERSIONS = [*php.QUICK_VERSIONS, *(pytest.param(each, marks=pytest.mark.full) for each in php.FULL_VERSIONS)]
every_version = pytest.mark.parametrize("version", VERSIONS)


@pytest.fixture
def start(cleanup):
    return cleanup.enter_context


def line_of(comment):
    lines = (php.SCRIPTS / "places.php").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def asleep(*arguments, **options):
    script = php.Script("places.php", *arguments, **options)
    wait_until(lambda: "nanosleep" in procfs.read(script.pid, "wchan"), "the script to sleep")
    return script


def frames_of(hotprobe, pid, *options):
    (group,) = hotprobe("dump", pid, "--json", *options).json["groups"]
    return group["frames"]


def names(frames):
    return [frame["name"].removeprefix("Shop\\") for frame in frames]


def stuck_requests(hotprobe, server, count):
    def dump_if_all_sleep():
        dump = hotprobe("dump", server.pid, "--json").json
        sleeping = (group for group in dump["groups"] if names(group["frames"])[-1:] == ["sleep"])
        return sum(group["count"] for group in sleeping) == count and dump

    return wait_until(dump_if_all_sleep, "the requests to sleep")


def record_while_workers_work(hotprobe, server, cpu_seconds, *options):
    def used():
        ended = sum(map(int, procfs.read(server.pid, "stat").rpartition(")")[2].split()[13:15])) / 100
        try:
            return ended + sum(map(procfs.cpu_seconds, server.workers()))
        except OSError:
            return 0  # one has just ended

    capture = Capture(hotprobe, server.pid, *options)
    goal = wait_until(used, "the workers") + cpu_seconds
    wait_until(lambda: used() >= goal, "the workers to work", step=0.05)
    return capture.stop()


@every_version
@pytest.mark.parametrize("opcache", [False, True])
def test_frames_have_function_class_file_and_line(hotprobe, start, version, opcache):
    script = start(asleep("methods", version=version, opcache=opcache))
    frames = frames_of(hotprobe, script.pid)
    assert list(zip(names(frames), (frame.get("line") for frame in frames)))[:3] == [
        ("{main}", line_of("main")),
        ("Cart::__call", line_of("in call")),
        ("Cart::__get", line_of("in get")),
    ]
    closure = f"Cart::{{closure:places.php:{line_of('closure')}}}"
    assert names(frames)[3:] == ["Cart::price", "array_map", closure, "stay", "sleep"]
    assert (frames[-2]["file"], frames[-2]["line"]) == (str(script.path), line_of("stay"))


@every_version
def test_generators_fibers_destructors_and_shutdown_functions(hotprobe, start, version):
    frames = frames_of(hotprobe, start(asleep("generators", version=version)).pid)
    assert names(frames) == ["{main}", "outer", "middle", "inner", "stay", "sleep"]
    assert [frame["line"] for frame in frames[1:4]] == [line_of(f"in {name}") for name in names(frames[1:4])]
    expected = {"shutdown": ["stay", "sleep"], "unwinding": ["{main}", "Cart::__destruct", "stay", "sleep"]}
    if version >= "8.1":
        expected["fiber"] = ["{main}", "Fiber::start", "recurse", "stay", "sleep"]
    for place, stack in expected.items():
        found = names(frames_of(hotprobe, start(asleep(place, version=version)).pid))
        # Whether fail() has left the stack when its variables go depends on the version.
        assert [name for name in found if name != "fail"] == stack


@every_version
def test_arguments_are_shown_only_when_asked_for_and_secrets_never(hotprobe, start, version):
    script = start(asleep("arguments", version=version))
    assert "ann" not in hotprobe("dump", script.pid).stdout
    _, login, _, sleep = frames_of(hotprobe, script.pid, "--args")
    rest = ["3", "array(2)", "ArrayObject", "1.5", "null", "true", f'"{"x" * 80}"…']
    assert (login["arguments"], sleep["arguments"]) == (['"ann\x1b[2J"', "(sensitive)", *rest], ["600"])
    assert 'login("ann\\x1b[2J"' in hotprobe("dump", script.pid, "--args").stdout


def test_recursion_a_million_deep_is_cut_at_the_root(hotprobe, start):
    script = start(asleep("recurse", 1_000_000, ini={"memory_limit": "-1"}))
    assert names(frames_of(hotprobe, script.pid)) == ["[truncated]", *["recurse"] * 1022, "stay", "sleep"]


@every_version
def test_the_layout_is_what_the_headers_give(version):
    prefix = php.binary(version).parents[1]
    headers = next(prefix.glob("**/include/php/**/main/php_config.h")).parents[1]
    subprocess.run([sys.executable, tools.ROOT / "scripts/php_layout.py", "--check", headers], check=True)


@pytest.mark.parametrize(
    "version, options",
    [
        (php.DEBIAN, {"container": True}),
        (php.DEBIAN, {"opcache": True, "ini": php.JIT}),
        ("7.4", {}),
        ("8.5", {"opcache": True, "ini": php.JIT}),
        *(pytest.param(each, {"opcache": True}, marks=pytest.mark.full) for each in php.FULL_VERSIONS),
    ],
)
def test_record_finds_the_work_and_no_stack_that_cannot_be(hotprobe, start, version, options):
    script = start(php.Script("split.php", version=version, **options))
    target = f"container/{script.id[:12]}" if script.id else script.pid
    assert hotprobe("doctor", target, "--json").json["engine"] == "memory"
    capture = Capture(hotprobe, target, "--rate", 500, "--wall-rate", 100)
    script.wait_for_cpu(0.6)
    profile = capture.stop()
    order = ["{main}", "descend", "heavy", "work", "step"]
    possible = {
        tuple(name.replace("heavy", phase) for name in order[:depth])
        for phase in ("heavy", "light")
        for depth in range(2, 6)
    } | {("{main}", "descend", "usleep")}
    assert profile.cpu.where(possible.__contains__).total > 0.9 * profile.cpu.total
    assert profile.cpu.share("heavy") > profile.cpu.share("light")
    assert "heavy" in profile.stacks("wall").names
    assert profile.quality["cleanup"] == "untouched"


@pytest.mark.full
def test_record_runs_a_command_and_does_not_wake_it(hotprobe):
    words = php.command(php.SCRIPTS / "places.php", "nap")
    result = hotprobe("record", "-e", "wall", "--json", "--", *words)
    assert result.json["rows"][0]["name"] == "sleep"
    assert "0 rested" in result.stderr


@pytest.mark.parametrize("edit, refusal", [(b"PHP/9.0.", "PHP 9.0."), (b"PHP/7.2.", "PHP 7.2.")])
def test_an_unknown_version_is_listed_and_refused_by_name(hotprobe, start, tmp_path, edit, refusal):
    program = tmp_path / "php"
    program.write_bytes(php.binary().read_bytes().replace(b"PHP/8.2.", edit))
    program.chmod(0o755)
    child = start(Child([program, "-n", php.SCRIPTS / "places.php", "shutdown"]))
    child.stdout.next()
    assert child.process.pid in [entry["pid"] for entry in hotprobe("ps", "--json").json]
    for command in ("record", "dump", "doctor"):
        text = hotprobe(command, child.process.pid, status=1).text
        assert refusal in text and "is not supported" in text


def test_native_frames_lie_between_the_php_frames(hotprobe, start):
    found = names(frames_of(hotprobe, start(asleep("methods")).pid, "--native"))
    order = [
        "php_execute_script",
        "execute_ex",
        "{main}",
        "array_map",
        "zend_call_function",
        "execute_ex",
        "stay",
    ]
    rest = iter(found)
    assert all(name in rest for name in order), found
    assert "nanosleep" in found[-1]


@pytest.mark.full
def test_native_frames_under_musl_reach_php_itself(hotprobe, start):
    script = start(php.Script("split.php", version=php.MUSL))
    for _ in range(10):
        assert {"php_execute_script", "descend"} <= set(names(frames_of(hotprobe, script.pid, "--native")))


def test_native_leaves_a_running_process_running_even_if_it_is_killed(hotprobe, start):
    script = start(php.Script("split.php"))
    assert {"descend", "execute_ex"} <= set(names(frames_of(hotprobe, script.pid, "--native")))
    # Killed at its third ptrace call, which reads the registers of the paused thread.
    strace = [tools.program("strace"), "-f", "-e", "trace=ptrace", "-e", "inject=ptrace:signal=KILL:when=3"]
    dump = ("dump", script.pid, "--native")
    wait_until(lambda: hotprobe(*dump, through=strace, status=None).status == -signal.SIGKILL, "a pause")
    script.wait_for_cpu(0.05)
    assert procfs.fields(script.pid)["TracerPid"] == "0"


def test_a_master_stands_for_its_workers_and_idle_ones_are_idle(hotprobe, start):
    fpm = start(php.Fpm(workers=3))
    listed = {entry["pid"]: entry for entry in hotprobe("ps", "--json").json}
    assert [listed[fpm.pid][key] for key in ("runtime", "sapi", "master")] == ["php", "fpm-fcgi", None]
    assert [listed[pid]["master"] for pid in fpm.workers()] == [fpm.pid] * 3
    assert "3 workers: 0 busy, 3 idle" in hotprobe("dump", fpm.pid).stdout
    worker = hotprobe("dump", fpm.workers()[0]).stdout
    assert "idle" in worker and "(php-fpm: pool www), PHP" in worker
    path = hotprobe.folder / "idle.hotprobe"
    profile = Profile(hotprobe, path, hotprobe("record", fpm.pid, "-d", "300ms", "-o", path))
    assert profile.stacks("wall").names == {"[idle]"}
    assert len(profile.report("threads")["rows"]) == 3
    # Other pools may run on this machine; no worker may be among the candidates.
    found = hotprobe("doctor", "name/php-fpm", status=None).text
    assert f"pid {fpm.pid}:" in found or "give one pid" in found
    assert not [pid for pid in fpm.workers() if f" {pid}," in found or f" {pid};" in found]


def test_a_stuck_request_in_a_container_has_its_address_age_and_stack(hotprobe, start):
    fpm = start(php.Fpm(container=True))
    start(fpm.begin("/plain.php?token=secret"))
    stuck_requests(hotprobe, fpm, 1)
    result = hotprobe("dump", f"container/{fpm.id[:12]}", "--json")
    busy, idle = result.json["groups"]
    (worker,) = busy["threads"]
    assert (worker["method"], worker["path"]) == ("GET", "/plain.php")
    assert worker["script"] == str(fpm.site / "plain.php")
    assert 0 < worker["elapsed_ns"] < 120e9
    assert idle["idle"] and not result.json["findings"] and "secret" not in result.stdout


@pytest.mark.parametrize("kind", [php.Fpm, php.Apache])
def test_a_saturated_pool_is_diagnosed(hotprobe, start, kind):
    server = start(kind(workers=3))
    paths = ["/pay", "/pay", "/plain.php"]
    for count, path in enumerate(paths, 1):
        start(server.begin(path, "POST"))
        dump = stuck_requests(hotprobe, server, count)
    assert "saturated: 2 of 3 workers in sleep from index.php:8" in dump["findings"][0]["title"]
    assert [thread["path"] for group in dump["groups"] for thread in group["threads"]] == paths
    assert "Gateway::charge" in hotprobe("dump", server.pid).stdout


@pytest.mark.full
@pytest.mark.parametrize(
    "kind, options",
    [
        (php.Fpm, {"opcache": False}),
        (php.Fpm, {"ini": php.JIT, "pool": {"pm.max_requests": 30}}),
        (php.Apache, {}),
    ],
    ids=["reused-addresses", "jit-and-new-workers", "mod_php"],
)
def test_two_equal_endpoints_under_load_get_their_own_functions(hotprobe, start, kind, options):
    server = start(kind(workers=2, **options))
    loads = [start(Load(f"{server.url}/{name}?id=7", 2)) for name in ("alpha", "beta")]
    profile = record_while_workers_work(hotprobe, server, 1.5, "--rate", 300)
    assert [load.stop().failed for load in loads] == [0, 0]

    endpoints = profile.rows("endpoints")
    assert {"GET /alpha", "GET /beta"} <= set(endpoints)
    work = profile.cpu.where(lambda stack: stack[-1].startswith("work_"))
    assert abs(work.share("work_aaa") - 0.5) < sampling_margin(0.5, 60)
    for pattern, own, other in (("/alpha", "work_aaa", "work_bbb"), ("get /b*", "work_bbb", "work_aaa")):
        methods = profile.rows("methods", "--endpoint", pattern)
        assert methods[own]["self_percent"] > 60 and other not in methods
    assert (
        "no samples of the endpoint" in hotprobe("report", profile.path, "--endpoint", "/x", status=1).stderr
    )
    if "pool" in options:
        assert sum(row["cpu_ns"] > 0 for row in profile.report("threads")["rows"]) > 2


@pytest.mark.full
def test_the_viewer_groups_and_filters_by_endpoint(hotprobe, start):
    fpm = start(php.Fpm())
    start(fpm.begin("/pay", "POST"))
    stuck_requests(hotprobe, fpm, 1)
    start(Load(f"{fpm.url}/alpha", 2))
    profile = record_while_workers_work(hotprobe, fpm, 0.5, "--wall-rate", 50)
    page = hotprobe.folder / "pool.html"
    hotprobe("convert", profile.path, page)
    viewer.run("run", "endpoints", page.as_uri())


def test_a_secret_does_not_show_as_the_argument_of_the_next_call(hotprobe):
    with php.Script("secret.php") as target:
        shown = "".join(hotprobe("dump", target.pid, "--args").stdout for _ in range(60))
    assert 'serve("shop")' in shown
    assert "S3CRET" not in shown
