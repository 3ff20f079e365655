"""Endpoints, counts of requests, forked workers, and commands that run PHP more than once."""

import contextlib
import os
import re
import shlex
import signal
import socket
import struct

import pytest
from rig import php, procfs
from rig.agent import QUICK, Machine, inner_pid
from rig.child import Child, wait_until
from rig.profile import Capture, Profile
from rig.stand_ins import Receiver

TOKEN = "9f86d081884c7d659a2feaa0c55ad015"
RUNNER = php.SCRIPTS / "runner.php"


@pytest.fixture
def start(cleanup):
    return cleanup.enter_context


def dump_with_sleepers(hotprobe, pid, count):
    def dump_if_they_sleep():
        dump = hotprobe("dump", pid, "--json").json
        sleepers = (
            group["count"]
            for group in dump["groups"]
            if group["frames"] and group["frames"][-1]["name"].endswith("sleep")
        )
        return sum(sleepers) == count and dump

    return wait_until(dump_if_they_sleep, "the requests to sleep")


def requests_in(hotprobe, profile, *options):
    text = hotprobe("report", profile.path, "--view", "endpoints", *options).stdout
    found = re.search(r"of which ([\d,]+) began", text)
    return found and int(found[1].replace(",", ""))


def record(hotprobe, *arguments):
    path = hotprobe.folder / "run.hotprobe"
    return Profile(hotprobe, path, hotprobe("record", "-o", path, *arguments))


def descendants(pid):
    return [each for child in procfs.children(pid) for each in (child, *descendants(child))]


def cron(*arguments):
    return shlex.join(php.command(php.SCRIPTS / "cron.php")) + " " + " ".join(arguments)


@pytest.mark.parametrize("kind", [php.Fpm, php.Apache])
def test_saved_paths_are_those_asked_for_without_their_ids(hotprobe, start, kind):
    server = start(kind(site="late_site", workers=4))
    for path in (f"/reset/{TOKEN}", "/users/17/orders", "/users/4711/orders"):
        start(server.begin(path + "?ms=600000"))
    dump_with_sleepers(hotprobe, server.pid, 3)
    profile = record(hotprobe, server.pid, "-d", "300ms", "-o", "run.trace.json")

    assert set(profile.rows("endpoints")) == {"GET /reset/{id}", "GET /users/{id}/orders"}
    assert TOKEN not in profile.result.text + (hotprobe.folder / "run.trace.json").read_text()
    for pattern in ("/users/99/orders", "GET /users/99/*", "/users/{id}/orders"):
        assert set(profile.rows("endpoints", "--endpoint", pattern)) == {"GET /users/{id}/orders"}


def test_wall_shares_of_a_pool_are_of_the_time_of_its_requests(hotprobe, start):
    fpm = start(php.Fpm(workers=4))
    start(fpm.begin("/pay"))
    dump_with_sleepers(hotprobe, fpm.pid, 1)
    profile = record(hotprobe, fpm.pid, "-d", "300ms", "-e", "wall")
    top = hotprobe("top", fpm.pid, "-d", "300ms", "-e", "wall").stdout
    for text in (profile.result.stdout, top):
        assert re.search(r"^ *100(\.0)?%.* sleep\b", text, re.MULTILINE) and "[idle]" not in text
        assert re.search(r"were idle .*\b75\.0%", text)
    report = profile.report()
    assert (report["rows"][0]["name"], report["rows"][0]["self_percent"]) == ("sleep", 100)
    assert report["idle_ns"] == pytest.approx(3 * report["total"], rel=0.01)
    assert "[idle]" in hotprobe("report", profile.path, "--view", "methods", "--idle").stdout


@pytest.mark.parametrize(
    "pool",
    [{}, {"pm.max_requests": 7}, {"pm": "ondemand", "pm.max_requests": 3, "pm.status_listen": "status"}],
    ids=["static", "recycled", "on-demand"],
)
def test_requests_are_counted_exactly(hotprobe, start, tmp_path, pool):
    if "pm.status_listen" in pool:
        pool = {**pool, "pm.status_listen": tmp_path / "status", "pm.status_path": "/status"}
    fpm = start(php.Fpm(site="late_site", pool=pool))
    for _ in range(5):
        fpm.get("/before")
    capture = Capture(hotprobe, fpm.pid)
    for _ in range(120):
        fpm.get("/page?ms=2")
    assert requests_in(hotprobe, capture.stop()) == 120


@pytest.mark.full
def test_the_count_of_requests_goes_on_from_chunk_to_chunk(hotprobe, start):
    fpm = start(php.Fpm(site="late_site", pool={"pm.max_requests": 50}))
    capture = Capture(hotprobe, fpm.pid)
    for _ in range(550):
        fpm.get("/page?ms=20")
    assert requests_in(hotprobe, capture.stop()) == 550


def test_a_sampled_trace_selects_a_path_by_its_id(hotprobe, start):
    fpm = start(php.Fpm(site="late_site"))
    for user in (17, 4711):
        start(fpm.begin(f"/users/{user}?ms=600000"))
    dump_with_sleepers(hotprobe, fpm.pid, 2)
    shown = hotprobe("trace", fpm.pid, "--url", "/users/4711", "-d", "500ms").stdout
    assert "GET /users/4711" in shown and "/users/17" not in shown


def test_one_worker_has_its_own_count_and_one_endpoint_has_none(hotprobe, start):
    fpm = start(php.Fpm(site="late_site"))
    start(fpm.begin("/stuck?ms=600000"))
    (stuck,) = dump_with_sleepers(hotprobe, fpm.pid, 1)["groups"][0]["threads"]
    (free,) = set(fpm.workers()) - {stuck["pid"]}
    captures = [Capture(hotprobe, pid) for pid in (free, stuck["pid"])]
    for _ in range(30):
        fpm.get("/page")
    profiles = [capture.stop() for capture in captures]
    assert [requests_in(hotprobe, profile) for profile in profiles] == [30, 0]
    assert requests_in(hotprobe, profiles[1], "--endpoint", "/stuck") is None


def test_requests_have_no_count_across_a_reload_or_under_apache(hotprobe, start):
    fpm = start(php.Fpm(site="late_site"))
    capture = Capture(hotprobe, fpm.pid)
    for _ in range(5):
        fpm.get("/page")
    old = set(fpm.workers())
    os.kill(fpm.pid, signal.SIGUSR2)
    wait_until(lambda: len(set(fpm.workers()) - old) == 2, "new workers")
    for _ in range(10):
        fpm.get("/page")
    assert requests_in(hotprobe, capture.stop()) is None
    assert requests_in(hotprobe, record(hotprobe, start(php.Apache()).pid, "-d", "200ms")) is None


def test_requests_on_kept_connections_have_no_count(hotprobe, start):
    def fastcgi_record(kind, body):
        return struct.pack(">BBHHH", 1, kind, 1, len(body), 0) + body

    fpm = start(php.Fpm())
    variables = {"REQUEST_METHOD": "GET", "REQUEST_URI": "/kept", "SCRIPT_FILENAME": f"{fpm.site}/plain.php"}
    pairs = b"".join(
        struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + (name + value).encode()
        for name, value in variables.items()
    )
    begin, parameters, stdin, responder, keep = 1, 4, 5, 1, 1
    connection = start(socket.socket(socket.AF_UNIX))
    connection.connect(str(fpm.socket))
    connection.sendall(
        fastcgi_record(begin, struct.pack(">HB5x", responder, keep))
        + fastcgi_record(parameters, pairs)
        + fastcgi_record(parameters, b"")
        + fastcgi_record(stdin, b"")
    )
    dump_with_sleepers(hotprobe, fpm.pid, 1)
    profile = record(hotprobe, fpm.pid, "-d", "200ms")
    assert set(profile.rows("endpoints")) == {"GET /kept"} and requests_in(hotprobe, profile) is None


def test_a_pool_that_can_grow_is_not_saturated(hotprobe, start):
    fpm = start(php.Fpm(workers=3, pool={"pm": "ondemand"}))
    for count in (1, 2, 3):
        start(fpm.begin("/pay"))
        dump = dump_with_sleepers(hotprobe, fpm.pid, count)
        assert [finding["kind"] for finding in dump["findings"]] == ["saturated_pool"] * (count == 3)


def test_nor_is_an_apache_that_can_grow(hotprobe, start):
    apache = start(php.Apache(workers=2, room=2))
    for count in (1, 2):
        start(apache.begin("/pay"))
        assert not dump_with_sleepers(hotprobe, apache.pid, count)["findings"]


@contextlib.contextmanager
def family(child):
    """Yields the descendants of a runner's tree: the other script, the manager and its two workers."""
    assert child.stdout.next() == "ready\n"
    root = procfs.behind_wrappers(child.process.pid)
    wait_until(lambda: len(descendants(root)) == 4, "the workers")
    manager, other = sorted(procfs.children(root), key=lambda pid: -len(procfs.children(pid)))
    workers = procfs.children(manager)
    try:
        yield root, other, manager, workers
    finally:
        for pid in (other, *workers):
            os.kill(pid, signal.SIGKILL)


def test_a_script_stands_for_its_forks_at_any_depth(hotprobe, start):
    root, other, manager, workers = start(family(start(Child(php.command(RUNNER, "tree")))))
    masters = {entry["pid"]: entry.get("master") for entry in hotprobe("ps", "--json").json}
    assert [masters[pid] for pid in (root, other, manager, *workers)] == [None, None, root, root, root]

    dump = hotprobe("dump", root, "--json").json
    dumped = [thread["pid"] for group in dump["groups"] for thread in group["threads"]]
    assert sorted(dumped) == sorted([root, manager, *workers]) and not dump["findings"]

    capture = Capture(hotprobe, root, "--rate", 300)
    goals = {pid: procfs.cpu_seconds(pid) + 0.4 for pid in workers}
    wait_until(lambda: all(procfs.cpu_seconds(pid) > goal for pid, goal in goals.items()), "work", step=0.05)
    profile = capture.stop()
    assert sorted(row["os_id"] for row in profile.report("threads")["rows"]) == sorted(dumped)
    assert profile.cpu.share("job_aaa") > 0.2 and profile.cpu.share("job_bbb") > 0.2


def test_workers_that_live_for_one_short_job_are_sampled(hotprobe, start):
    script = start(php.Script("runner.php", "churn"))
    capture = Capture(hotprobe, script.pid)
    before = script.stdout.text().count("done")
    wait_until(lambda: script.stdout.text().count("done") >= before + 60, "the jobs", step=0.02)
    profile = capture.stop()
    jobs = script.stdout.text().count("done") - before
    assert profile.cpu.share("job_short") > 0.5 and "schedstat" not in profile.result.text
    assert 0.7 < profile.rows("methods")["job_short"]["total"] / (jobs * 20e6) < 1.3
    assert len(profile.report("lifecycle")["rows"]) > 0.8 * jobs


def test_the_agent_profiles_a_script_and_its_forks_once(start):
    machine = start(Machine())
    receiver = start(Receiver())
    root, other, manager, workers = start(family(machine.start(*php.command(RUNNER, "tree"))))
    agent = machine.agent("--server", receiver.url, "--events", "cpu", *QUICK)
    for pid in (manager, *workers):
        assert f"pid {inner_pid(root)}" in agent.wait_for_state(pid, "in-pool")["reason"]
    agent.wait_for_state(other, "profiling")
    agent.wait_for_samples(root, 3)
    assert len(agent.children()) == 2


def test_the_workers_of_the_built_in_server_are_followed(hotprobe, start):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    words = ["setsid", php.binary(), "-n", "-S", f"127.0.0.1:{address[1]}", php.SCRIPTS / "site/plain.php"]
    server = start(Child(words, {"PHP_CLI_SERVER_WORKERS": "2"}))
    wait_until(lambda: len(procfs.children(server.process.pid)) == 2, "the workers")
    try:
        for count in (1, 2, 3):
            start(socket.create_connection(address)).sendall(b"GET /items/%d HTTP/1.0\r\n\r\n" % count)
            dump_with_sleepers(hotprobe, server.process.pid, count)
        profile = record(hotprobe, server.process.pid, "-d", "200ms")
    finally:
        os.killpg(server.process.pid, signal.SIGKILL)
    assert set(profile.rows("endpoints")) == {"GET /items/{id}"}
    assert len(profile.report("threads")["rows"]) == 3


@pytest.mark.parametrize("last", ["", "exec "])
def test_every_run_of_a_command_is_recorded_and_its_status_told(hotprobe, last):
    loop = f"for name in a b c d; do {cron('$name')}; done; {last}{cron('e', '3')}"
    profile = record(hotprobe, "--", "sh", "-c", loop)
    assert all(profile.cpu.share(f"run_{name}") > 0.05 for name in "abcde")
    assert "The command exited with status 3." in profile.result.stderr
    report = profile.report()
    assert "the command exited with status 3" in report["notes"] and not report["quality"]["partial"]


def test_a_loop_that_outlasts_the_recording_leaves_no_run_behind(hotprobe):
    sleeper = shlex.join([str(php.binary()), "-n", "-r", 'echo getmypid(), "\\n"; sleep(600);'])
    run = hotprobe.start("record", "--", "sh", "-c", f"{cron('a')}; {sleeper}; true")
    pid = int(run.stdout.next())
    run.interrupt()
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        assert procfs.fields(pid)["State"].startswith("Z")


def test_startup_records_php_too(hotprobe, tmp_path):
    program = tmp_path / "artisan"
    program.write_text(f"#!{php.binary()} -n\n" + (php.SCRIPTS / "cron.php").read_text())
    program.chmod(0o755)
    for words in (shlex.split(cron("a")), [program, "a"]):
        assert record(hotprobe, "--startup", "--", *words).cpu.share("run_a") > 0.5
    wrapped = hotprobe("record", "--startup", "--", "sh", "-c", cron("a"), status=1)
    assert "for PHP, leave out --startup" in wrapped.stderr
