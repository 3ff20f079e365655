"""What `hotprobe trace` and `dump --args` keep secret, save whole, and do not claim to know."""

import collections
import datetime
import json
import re
import shlex
import signal
import subprocess

import pytest
from rig import php, php_extension, procfs, tools
from rig.child import wait_until
from rig.hotprobe import BINARY
from rig.php_extension import COMMANDS, ask, loaded, start_tracing, wait_for_switch

SECRETS = php.SCRIPTS / "trace/secrets.php"
VERSIONS = ["7.4", php.DEBIAN, "8.5"]
FORMATS = ["hotprobe", "trace.json", "html", "speedscope.json"]


def with_extension(code):
    return [php.binary(), *php.options(php.DEBIAN, False, loaded()), "-r", code]


def calls_in(path):
    return [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"]


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.fixture
def script(cleanup):
    return lambda **ini: cleanup.enter_context(php.Script(COMMANDS, ini=ini))


@pytest.mark.parametrize("version, jit", [*((version, False) for version in VERSIONS), ("8.5", True)])
def test_a_secret_is_masked_wherever_it_goes(hotprobe, version, jit):
    ini = {**loaded(version), **(php.JIT if jit else {}), "opcache.optimization_level": 0}
    text = hotprobe("trace", "--", *php.command(SECRETS, version=version, opcache=jit, ini=ini)).stdout
    for line in (
        '> handle("ann", [hidden])',
        '> note("checking ann with ***")',
        '> login("ann", [hidden], [hidden])',
        '< handle = "ann:***"',
        '> note("pgsql://shop:***@db/shop", [hidden])',
        '...***"...(124 bytes))',
        "< getenv = [hidden]",
        '> note("db.internal")',
    ):
        assert line in text
    if version >= "8":
        assert 'threw RuntimeException: "wrong: ***"' in text
    else:  # an attribute is a comment there
        text = text.replace("hunter-two", "")
    assert not re.search("hunt|987654", text)


def test_calls_that_are_not_shown_still_tell_what_is_secret(hotprobe):
    text = hotprobe("trace", "handle", "note", "--json", "--", *php.command(SECRETS, ini=loaded())).stdout
    assert r"\"checking ann with ***\"" in text and not re.search("hunter..one|987654", text)


def test_a_call_from_before_the_trace_tells_it_too(hotprobe, cleanup, tmp_path):
    path = tmp_path / "loop.php"
    path.write_text(
        '<?php function run($password) { echo "ready\\n"; for (;;) { md5($password); usleep(1000); } }'
        " run('hunter2');"
    )
    target = cleanup.enter_context(php.Script(path, ini=loaded()))
    assert "> md5([hidden])" in hotprobe("trace", target.pid, "md5", "-n", 1).stdout


def test_files_hold_values_only_on_request_and_are_then_private(hotprobe, tmp_path):
    command = php.command(SECRETS, ini=loaded())
    open_umask = ["sh", "-c", 'umask 022; exec "$@"', "sh"]
    for stem, flags in (("plain", []), ("values", ["--save-args"])):
        outputs = [f"--output={stem}.{extension}" for extension in FORMATS]
        hotprobe("trace", *outputs, *flags, "--", *command, through=open_umask)
        hotprobe("convert", f"{stem}.hotprobe", f"{stem}.copy.trace.json", through=open_umask)
        assert calls_in(tmp_path / f"{stem}.copy.trace.json") == calls_in(tmp_path / f"{stem}.trace.json")
    assert {mode_of(path) for path in tmp_path.glob("plain.*")} == {0o644}
    assert {mode_of(path) for path in tmp_path.glob("values.*")} == {0o600}
    plain = {call["name"]: call["args"] for call in calls_in(tmp_path / "plain.trace.json")}
    assert set(plain["handle"]) == {"site"} and plain["unlock"]["exception"] == "RuntimeException"
    values = {call["name"]: call["args"] for call in calls_in(tmp_path / "values.trace.json")}
    assert values["handle"]["arguments"] == '"ann", [hidden]'
    assert not any("hunt" in path.read_text() for path in tmp_path.glob("*.json"))


def test_saved_paths_are_folded(hotprobe, cleanup, tmp_path):
    server = cleanup.enter_context(php.Apache("trace/site", ini=loaded()))
    run = start_tracing(hotprobe, server.pid, "sum_of_squares", "-n", 1, "-o", "calls.trace.json")
    server.get("/index.php/reset/9f86d081884c7d659a2feaa0c55ad015?mail=ann")
    run.finish()
    assert calls_in(tmp_path / "calls.trace.json")[0]["name"] == "GET /index.php/reset/{id}"


def test_each_php_of_a_command_is_traced_from_its_first_call(hotprobe):
    once = shlex.join(map(str, with_extension("function f($n) {} f((int) $argv[1]);")))
    result = hotprobe("trace", "f", "--", "sh", "-c", f"for run in 1 2 3 4 5; do {once} $run; done")
    assert re.findall(r"> f\((\d)\)", result.stdout) == list("12345") and "warning" not in result.stderr


def test_the_failure_of_a_command_is_told(hotprobe):
    assert "the command exited with status 3" in hotprobe("trace", "--", *with_extension("exit(3);")).stderr


def test_a_command_without_the_extension_is_sampled(hotprobe):
    result = hotprobe(
        "trace", "-n", 1, "--", php.binary(), "-n", "-r", "for (;;) {\nusleep(50000);\nusleep(50000);\n}"
    )
    assert "extension is not loaded" in result.stderr and "< usleep" in result.stdout


def test_php_does_not_wait_for_a_hotprobe_that_is_gone():
    command = with_extension("echo 'ran';")
    assert subprocess.check_output(command, env={"HOTPROBE_TRACE_GATE": "hotprobe-gone"}) == b"ran"


def test_a_million_calls_are_saved_whole_in_modest_memory(hotprobe, script, tmp_path):
    target = script(**loaded())
    run = start_tracing(hotprobe, target.pid, "price", "--json", "-o", "a.hotprobe", "-o", "a.trace.json")
    wait_for_switch(target, "on")
    with php_extension.paused(run.process.pid):  # as if it got no core
        ask(target, "repeat 1000000")
    php_extension.wait_until_read(target.pid)
    assert php_extension.files_of(target.pid)[0].stat().st_blocks * 512 < 9 << 20
    assert procfs.megabytes(run.process.pid, "VmHWM") < 150
    summary = run.interrupt().json
    assert (summary["calls"], summary["dropped"]) == (1_000_000, 0)
    with (tmp_path / "a.trace.json").open() as lines:
        assert sum('"Shop\\\\price"' in line for line in lines) == 1_000_000
    report = hotprobe("report", "a.hotprobe", "--json").json
    assert not report["quality"]["partial"] and report["quality"]["lost"] == 0
    assert report["quality"]["samples"] > 990_000  # a call can end within the nanosecond in which it began


@pytest.mark.full
def test_a_call_whose_end_was_not_read_gets_no_time_that_was_not_seen(hotprobe, script):
    target = script(**loaded())
    run = start_tracing(hotprobe, target.pid, "nap", "--json")
    wait_for_switch(target, "on")
    target.send("nap 600000")
    wait_until(lambda: '"enter"' in run.stdout.text(), "the call")
    with php_extension.paused(run.process.pid):
        target.process.send_signal(signal.SIGKILL)
        target.process.wait()
        died = datetime.datetime.now().timestamp()
    (end,) = [line for line in map(json.loads, run.finish().stdout.splitlines()) if line["type"] == "exit"]
    assert (end["outcome"], end["total_ns"], end["self_ns"]) == ("unfinished", None, None)
    assert end["at_least_ns"] > 0 and end["time_ns"] / 1e9 < died


def test_an_unfinished_call_is_not_the_longest(hotprobe, script):
    target = script(**loaded())
    run = start_tracing(hotprobe, target.pid, "fgets", "--summary", "--json")
    wait_for_switch(target, "on")
    wait_until(lambda: "State:\tS" in procfs.read(target.pid, "status"), "the next fgets")
    (row,) = run.interrupt().json["rows"]
    assert row["unfinished"] == 1
    ended = row["calls"] - 1
    assert row["mean_ns"] is None if ended == 0 else row["mean_ns"] * ended < row["total_ns"]


def test_samples_give_times_and_no_counts(hotprobe, cleanup, tmp_path):
    path = tmp_path / "queries.php"
    path.write_text('<?php echo "ready\\n"; for (;;) {\nusleep(800);\nusleep(800);\n}')
    target = cleanup.enter_context(php.Script(path))
    summary = hotprobe("trace", target.pid, "usleep", "-d", "500ms", "--json", "-o", "a.trace.json").json
    (row,) = summary["rows"]
    assert (summary["calls"], summary["requests"]) == (None, None) and summary["stays"] > 0
    assert {row[key] for key in ("calls", "threw", "mean_ns", "longest_ns")} == {None}
    saved = calls_in(tmp_path / "a.trace.json")
    assert len(saved) == summary["stays"] and all("sampled" in call["args"] for call in saved)
    result = hotprobe("trace", target.pid, "usleep", "-d", "500ms", "--summary")
    assert re.search(r"(?m)^ *~[\d.]+ m?s +~[\d.]+ m?s +usleep$", result.stdout), result.stdout
    assert "sampled stay" in result.stderr


def test_each_line_has_its_time_of_day(hotprobe):
    before = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(seconds=1)
    result = hotprobe("trace", "--", *with_extension("usleep(1);"), env={"TZ": "UTC"})
    seconds = (datetime.datetime.now(datetime.timezone.utc) - before).seconds + 2
    possible = {f"{before + datetime.timedelta(seconds=n):%H:%M:%S}" for n in range(seconds)}
    starts = collections.Counter(
        line[:8] in possible and line[8] == "." for line in result.stdout.splitlines()
    )
    assert starts[True] >= 4 and not starts[False]


def test_dotnet_is_told_what_trace_cannot_see(hotprobe, workload):
    target = workload("spin")
    for flags in (("--url", "/cart"), ("-f", "type=url,content=cart")):
        assert "--url is for PHP" in hotprobe("trace", target.pid, *flags, status=2).stderr
    said = hotprobe("trace", target.pid, "--slower-than", "1m", "-d", "500ms").stderr
    assert "in an await" in said and "lower" not in said


def test_doctor_tells_whether_the_extension_is_loaded(hotprobe, script):
    def check(target):
        checks = hotprobe("doctor", target.pid, "--json").json["checks"]
        return next(check for check in checks if check["name"] == "tracing extension")

    assert check(script(**loaded()))["status"] == "ok"
    missing = check(script())
    assert missing["status"] == "warning" and "hotprobe extension" in missing["fix"]


def test_the_step_that_trace_gives_builds_the_extension(hotprobe, script, tmp_path):
    said = hotprobe("trace", script().pid, "-d", "10ms").stderr
    step = re.search("install it: (.*)", said)[1]
    path = f"{BINARY.parent}:{tools.program('php-config').parent}:/usr/bin:/bin"
    subprocess.run(
        ["sh", "-c", step], cwd=tmp_path, env={"PATH": path}, check=True, stdout=subprocess.DEVNULL
    )
    command = [php.binary(), "-n", f"-dextension={tmp_path}/hotprobe.so", "-r", "usleep(7);"]
    assert "> usleep(7)" in hotprobe("trace", "--", *command).stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_dump_masks_a_secret_in_every_frame(hotprobe, cleanup, version):
    target = cleanup.enter_context(php.Script(SECRETS, "stay", version=version))
    text = hotprobe("dump", target.pid, "--args").stdout
    assert 'handle("ann", (sensitive))' in text and 'login("ann", (sensitive), (sensitive))' in text
    assert 'stay(array(1), (sensitive), "pgsql://shop:***@db/shop", (sensitive), (sensitive))' in text
