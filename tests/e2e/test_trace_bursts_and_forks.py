"""What `hotprobe trace` does when calls or secrets come faster than it reads, and when a script forks."""

import os
import re
import shlex
import signal
import socket
from pathlib import Path

import pytest
from rig import php, php_extension, procfs, tools
from rig.child import wait_until
from rig.php_extension import COMMANDS, ask, loaded, start_tracing, wait_for_switch

WORK = "function work() { for ($end = microtime(true) + 1; microtime(true) < $end;) {} }"
SHORT_FORKS = """function f($n) {}
function forks() {
    for ($n = 0; $n < 50; $n++) {
        if (!pcntl_fork()) { if (!pcntl_fork()) { f($n); exit; } f($n); pcntl_wait($status); exit; }
        pcntl_wait($status);
    }
}"""
LOOP = r"""echo "ready\n";
while ($line = fgets(STDIN)) {
    if ($line == "state\n") {
        ob_start();
        (new ReflectionExtension("hotprobe"))->info();
        echo str_contains(ob_get_clean(), "Switch => on") ? "on\n" : "off\n";
    } else {
        run();
    }
    echo "done\n";
}"""


def running(code):
    return [php.binary(), *php.options(php.DEBIAN, False, loaded()), "-r", code]


@pytest.fixture
def waiting(cleanup, tmp_path):
    """Starts a script that runs the code for each line that it is sent."""

    def start(functions, code):
        path = tmp_path / "waiting.php"
        path.write_text(f"<?php {functions} function run() {{ static $n; {code} }} {LOOP}")
        return cleanup.enter_context(php.Script(path, ini=loaded()))

    return start


def test_no_value_is_shown_after_a_secret_found_no_room(hotprobe, waiting):
    target = waiting(
        "function send($v) { return $v; } function login(#[\\SensitiveParameter] $x) { send($x); }",
        'if (isset($n)) send("hunter-" . ($n - 1)); else for ($n = 0; $n < 150000; $n++) login("hunter-$n");',
    )
    run = start_tracing(hotprobe, target.pid, "send")
    wait_for_switch(target, "on")
    with php_extension.paused(run.process.pid):
        ask(target, "burst")
    php_extension.wait_until_read(target.pid)
    ask(target, "the last one again")
    result = run.interrupt()
    assert result.stdout.count("> send([hidden])") > 10000 and result.stdout.count("hunter") == 0
    assert "all its values hidden" in result.stderr


def test_a_secret_outlasts_any_number_of_others(hotprobe, tmp_path):
    code = """function send($v) {} function check($token) {} function login($password) { send($password); }
        login("hunter2"); for ($n = 0; $n < 120000; $n++) check("t-$n"); send("hunter2"); send("plain");"""
    (tmp_path / "a.php").write_text("<?php " + code)
    hotprobe(
        "trace",
        "send",
        "--save-args",
        "-o",
        "a.trace.json",
        "--",
        *php.command(tmp_path / "a.php", ini=loaded()),
    )
    saved = (tmp_path / "a.trace.json").read_text()
    assert "plain" in saved and "hunter" not in saved


def test_calls_that_are_not_shown_give_away_keys_and_no_ordinary_words(hotprobe):
    code = """class JWT { static function encode($payload, $key) {} }
        function note($v) {} function lex($token) {} function setPassword($v) {} function get($key) {}
        JWT::encode([], "hunter-1"); hash_hmac("md5", "", "hunter-2"); setPassword("hunter-3");
        lex("function"); get("user-7"); note("hunter-1 hunter-2 hunter-3 function_exists user-7");"""
    assert (
        '> note("*** *** *** function_exists user-7")'
        in hotprobe("trace", "note", "--", *running(code)).stdout
    )


def test_dump_goes_by_the_same_rules(hotprobe, cleanup):
    server = cleanup.enter_context(php.Apache("trace/secret_site"))
    connection = cleanup.enter_context(socket.create_connection(("127.0.0.1", server.port)))
    connection.sendall(b"GET /index.php/reset/hunter-1 HTTP/1.0\r\n\r\n")
    wait_until(lambda: "sleep" in hotprobe("dump", server.pid).stdout, "the request")
    text = hotprobe("dump", server.pid, "--args").stdout
    assert "GET /index.php/reset/***" in text and "hunter" not in text
    for call in ('put("api_token", (sensitive))', "setPassword((sensitive))", 'encrypt("text", (sensitive))'):
        assert call in text


def test_a_burst_does_not_get_a_target_killed_for_its_memory(hotprobe, cleanup):
    target = cleanup.enter_context(php.Script(COMMANDS, ini=loaded(), container=True, memory_limit=40 << 20))
    run = start_tracing(hotprobe, target.pid, "price", "--json", "-o", "a.hotprobe")
    wait_for_switch(target, "on")
    with php_extension.paused(run.process.pid):
        ask(target, "repeat 1000000")
        assert php_extension.files_of(target.pid)[0].stat().st_blocks * 512 < 11 << 20
    summary = run.interrupt().json
    assert summary["calls"] > 10000 and summary["calls"] + summary["dropped"] == 1_000_000


def test_a_process_with_small_limits_gets_a_small_ring(hotprobe):
    command = ["prlimit", f"--fsize={16 << 20}", *running("usleep(7);")]
    assert "> usleep(7)" in hotprobe("trace", "--", *command).stdout


def test_every_fork_of_a_command_is_traced(hotprobe):
    result = hotprobe("trace", "f", "--summary", "--json", "--", *running(SHORT_FORKS + " forks();"))
    assert result.json["calls"] == 100 and "warning" not in result.stderr


def test_forks_that_were_missed_are_counted(hotprobe, waiting):
    target = waiting("function f() {}", "if (!pcntl_fork()) { f(); exit; } pcntl_wait($status);")
    run = start_tracing(hotprobe, target.pid, "f")
    with php_extension.paused(run.process.pid):
        for _ in range(3):
            ask(target, "fork")
    said = run.interrupt().stderr
    assert "0 dropped, and those of 3 forks missed" in said and "incomplete" in said


def test_lines_name_their_process_if_a_script_has_forks(hotprobe, waiting):
    target = waiting("function f() {} if (!pcntl_fork()) { sleep(600); }", "f();")
    (child,) = procfs.read(target.pid, f"task/{target.pid}/children").split()
    try:
        run = start_tracing(hotprobe, target.pid, "f", "-n", 1)
        wait_for_switch(target, "on")
        ask(target, "call")
        assert f"[{target.pid}]" in run.finish().stdout.splitlines()[0]
    finally:
        os.kill(int(child), signal.SIGKILL)


@pytest.mark.full
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; exit', "sh"]])
def test_a_script_that_becomes_a_daemon_is_followed(hotprobe, wrapper):
    code = WORK + " if (pcntl_fork()) exit; if (pcntl_fork()) exit; usleep(400000); work();"
    for flags in ([], ["--sampled"]):
        assert "< work" in hotprobe("trace", "work", *flags, "--", *wrapper, *running(code)).stdout
    report = hotprobe(
        "record", "--json", "-o", "a.hotprobe", "-o", "a.folded", "--", *wrapper, *running(code)
    )
    assert "work" in (hotprobe.folder / "a.folded").read_text() and not report.json["quality"]["partial"]


@pytest.mark.full
@pytest.mark.parametrize("read", range(1, 6))
def test_a_script_may_become_a_daemon_between_any_two_reads(hotprobe, read):
    code = WORK + " usleep(500000); if (pcntl_fork()) exit; usleep(1500000); work();"
    held_up = f"inject=process_vm_readv:delay_enter=1000000:when={read}"
    strace = [tools.program("strace"), "-o", "/dev/null", "-e", "trace=process_vm_readv", "-e", held_up]
    hotprobe("record", "-o", "a.folded", "--", *running(code), through=strace)
    assert "work" in (hotprobe.folder / "a.folded").read_text()


@pytest.mark.parametrize("command", ["trace", "record"])
def test_a_daemon_ends_with_us_and_another_program_is_not_waited_for(hotprobe, command):
    code = 'if (pcntl_fork()) exit; file_put_contents("php.pid", getmypid()); sleep(600);'
    run = hotprobe.start(command, "--", *running(code))
    pid_file = hotprobe.folder / "php.pid"
    wait_until(lambda: pid_file.exists() and pid_file.read_text(), "the daemon")
    assert re.match("Tracing|Sampling", run.stderr.next())
    run.interrupt()
    assert not is_running(int(pid_file.read_text()))

    script = shlex.join(map(str, running("usleep(300000);")))
    hotprobe(command, "--", "sh", "-c", f"sleep 600 >/dev/null 2>&1 & echo $! >other.pid; {script}")
    other = int((hotprobe.folder / "other.pid").read_text())
    assert is_running(other)
    os.kill(other, signal.SIGKILL)


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except FileNotFoundError:
        return False
