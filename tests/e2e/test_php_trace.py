"""`hotprobe trace` as its user sees it, on real PHP. What it must not do to a program is in
test_php_extension.py."""

import contextlib
import json
import os
import re
import shlex
import time

import pytest
from rig import php, php_extension, tools, viewer
from rig.child import Child, wait_until
from rig.load import Load
from rig.php_extension import COMMANDS, ask, loaded, start_tracing, wait_for_switch

WAYS = [
    ("7.4", False),
    (php.DEBIAN, False),
    (php.DEBIAN, True),
    ("8.5", False),
    ("8.5", True),
    *(pytest.param(version, False, marks=pytest.mark.full) for version in [*php.FULL_VERSIONS, php.MUSL]),
    pytest.param("8.4", True, marks=pytest.mark.full),
]


@pytest.fixture
def script(cleanup):
    def start(version=php.DEBIAN, jit=False, extension=True, **options):
        ini = {**(loaded(version) if extension else {}), **(php.JIT if jit else {})}
        # Its optimizer would remove some of the calls that the tests look for.
        ini["opcache.optimization_level"] = 0
        return cleanup.enter_context(php.Script(COMMANDS, version=version, opcache=True, ini=ini, **options))

    return start


def traced(hotprobe, target, command, *options):
    run = start_tracing(hotprobe, target.pid, *options)
    wait_for_switch(target, "on")
    assert ask(target, command) == []
    return run.interrupt()


def events(result, kind):
    return [event for event in map(json.loads, result.stdout.splitlines()) if event["type"] == kind]


def counts(result):
    return {row["name"]: row["calls"] for row in result.json["rows"]}


def outline(result):
    """The tree without what changes from run to run."""
    return re.sub(r"(?m)^\d\d:\d\d:\d\d\.\d{3} |  (at|total) .*|(?<=#)\d+", "", result.stdout)


@pytest.mark.parametrize("version, jit", WAYS)
def test_prints_calls_with_their_values(hotprobe, script, version, jit):
    target = script(version, jit)
    ask(target, "tour")  # what has already run must be traced too
    result = traced(hotprobe, target, "tour", "Shop\\*")
    text = outline(result)
    assert (
        "  > Shop\\tour()\n"
        '    > Shop\\Cart::total(3, "EUR")\n'
        "      > Shop\\price(3)\n"
        "      < Shop\\price = 4\n"
        "    < Shop\\Cart::total = 8\n"
        '    > Shop\\take(null, true, 1.5, array(2), Shop\\Cart#, resource#, "a\\"\\n\\x1b[31m\\xff", "ééé'
    ) in text
    assert 'é"...(10000 bytes))\n' in text
    assert '< Shop\\refuse threw DomainException: "out of stock"\n' in text
    assert "< Shop\\numbers yielded 10\n    > Shop\\numbers resumed\n    < Shop\\numbers = 20\n" in text
    assert '> Shop\\Cart::__call("missing", array(0))\n' in text
    assert "< Shop\\add = 10\n    > Shop\\price(7)\n" in text
    assert '> Shop\\login("ann", [hidden])\n' in text and "hunter2" not in text
    line = target.path.read_text().partition("// the call site")[0].count("\n") + 1
    assert f'"EUR")  at {target.path}:{line}\n' in result.stdout
    assert text.count("> Shop") == text.count("< Shop") and "0 dropped" in result.stderr


def test_tracing_is_announced_only_once_the_extension_has_heard(hotprobe, script, cleanup):
    target = script()
    ask(target, "tour")
    (watcher,) = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
    delay = ["-e", "trace=futex", "-e", "inject=futex:delay_exit=200000"]
    tracer = cleanup.enter_context(Child([tools.program("strace"), *delay, "-p", watcher]))
    wait_until(lambda: "attached" in tracer.stderr.text(), "strace to attach")
    run = start_tracing(hotprobe, target.pid, "Shop\\*")
    ask(target, "tour")
    assert "> Shop\\tour()" in run.interrupt().stdout and "(DELAYED)" in tracer.stderr.text()


@pytest.mark.parametrize("version, jit", [(php.DEBIAN, False), ("8.5", True)])
def test_a_fiber_nests_in_whoever_runs_it(hotprobe, script, version, jit):
    text = outline(traced(hotprobe, script(version, jit), "fiber", "pause", "price", "start", "resume"))
    assert text.partition("\n")[2] == (
        "  > Fiber::start()\n    > Shop\\pause()\n    < Shop\\pause suspended\n  < Fiber::start = 1\n"
        "  > Shop\\price(1)\n  < Shop\\price = 2\n"
        "  > Fiber::resume(5)\n    > Shop\\pause resumed\n    < Shop\\pause = 5\n  < Fiber::resume = null\n"
    )


def test_filters(hotprobe, script):
    target = script()

    def names(command, *options):
        return [
            event["name"] for event in events(traced(hotprobe, target, command, "--json", *options), "exit")
        ]

    assert names("tour", "--class", "cart", "--function", "t*") == ["Shop\\Cart::total"]
    assert names("tour", "-f", "type=function,content=ogi") == ["Shop\\login"]
    assert names("tour", "tour", "total", "price", "--depth", 2).count("Shop\\price") == 1
    assert names("mixed", "price", "nap", "usleep", "--slower-than", "250ms") == ["usleep", "Shop\\nap"]
    assert names("tour", "--url", "/cart") == []
    hidden = traced(hotprobe, target, "tour", "--no-args").stdout
    assert "threw DomainException" in hidden and not re.search("EUR|stock| = ", hidden)


def test_times_and_counts(hotprobe, script):
    result = traced(hotprobe, script(), "mixed", "price", "nap", "mixed", "--summary", "--json")
    assert counts(result) == {"Shop\\price": 200, "Shop\\nap": 1, "Shop\\mixed": 1}
    nap = next(row for row in result.json["rows"] if row["name"] == "Shop\\nap")
    assert (
        nap["total_ns"] - nap["self_ns"] >= 300e6
    ), "the time of a call that is not shown is not its caller's"


def test_stops_after_a_number_of_calls_in_phptraces_spelling(hotprobe, script):
    target = script()
    target.send("forever")
    result = hotprobe("trace", "-p", target.pid, "-f", "type=function,content=price", "-l", 5)
    assert (result.stdout.count("> Shop\\price("), result.stdout.count("< Shop\\price =")) == (5, 5)
    assert "forever" in hotprobe("status", target.pid).stdout


def test_shows_a_call_that_hangs_while_it_hangs(hotprobe, script):
    target = script()
    run = start_tracing(hotprobe, target.pid, "nap", "--slower-than", "50ms")
    wait_for_switch(target, "on")
    target.send("nap 600000")
    wait_until(lambda: "> Shop\\nap(" in run.stdout.text(), "the call")
    assert "< Shop\\nap unfinished" in run.interrupt().stdout


def test_every_call_is_either_shown_or_counted_as_dropped(hotprobe, script):
    target = script()
    run = start_tracing(hotprobe, target.pid, "price", "--summary", "--json")
    wait_for_switch(target, "on")
    with php_extension.paused(run.process.pid):
        ask(target, "repeat 400000")
    result = run.interrupt()
    assert result.json["dropped"] > 0 and "faster than they were read" in result.stderr
    assert result.json["calls"] + result.json["dropped"] == 400000


def test_saves_calls_for_other_viewers(hotprobe, script):
    target = script()
    files = ["calls.hotprobe", "calls.html", "calls.trace.json", "calls.speedscope.json"]
    traced(
        hotprobe,
        target,
        "mixed",
        "mixed",
        "nap",
        "price",
        "--save-args",
        *(f"--output={name}" for name in files),
    )

    spans = json.loads((hotprobe.folder / files[2]).read_text())["traceEvents"]
    prices = [span["args"] for span in spans if span["name"] == "Shop\\price"]
    assert len(prices) == 200 and (prices[5]["arguments"], prices[5]["result"]) == ("5", "6")

    speedscope = json.loads((hotprobe.folder / files[3]).read_text())
    names = [frame["name"] for frame in speedscope["shared"]["frames"]]
    profile = speedscope["profiles"][0]
    weight, stack = max(zip(profile["weights"], profile["samples"]))
    assert weight >= 300e6 and [names[frame] for frame in stack] == ["Shop\\mixed", "Shop\\nap"]
    assert hotprobe("report", files[0], "--json").json["rows"][0]["name"] == "Shop\\nap"


@pytest.mark.full
def test_the_report_shows_calls_with_their_arguments(hotprobe, script):
    target = script()
    started = time.monotonic()
    run = start_tracing(hotprobe, target.pid, "nap", "usleep", "-n", 2, "-o", "calls.html", "--save-args")
    wait_for_switch(target, "on")
    milliseconds = 500 + round(2000 * (time.monotonic() - started))  # so that it lasts through the middle
    ask(target, f"nap {milliseconds}")
    run.finish()
    page = hotprobe.folder / "calls.html"
    viewer.run("run", "calls", page.as_uri(), 2, f"^usleep.*arguments: {milliseconds}000")


def test_follows_a_fork_into_a_file_of_its_own(hotprobe, script):
    target = script()
    run = start_tracing(hotprobe, target.pid, "price", "--json")
    wait_for_switch(target, "on")
    target.send("fork")
    child = int(target.stdout.next())
    (parents,), (childs,) = php_extension.files_of(target.pid), php_extension.files_of(child)
    assert parents.stat().st_ino != childs.stat().st_ino and childs.stat().st_mode & 0o777 == 0o600
    wait_until(lambda: run.stdout.text().count('"exit"') == 10, "the calls of both")
    pids = [event["pid"] for event in events(run.interrupt(), "exit")]
    assert (pids.count(target.pid), pids.count(child)) == (3, 7)


def test_traces_a_container_from_outside(hotprobe, script):
    result = traced(hotprobe, script(container=True), "repeat 9", "price", "--summary", "--json")
    assert counts(result) == {"Shop\\price": 9}


def test_only_its_own_user_and_one_reader_can_trace_a_process(hotprobe, hotprobe_as, script):
    target = script(uid=1654)
    assert "Tracing" not in hotprobe_as(1655)("trace", target.pid, "-d", "1s", status=1).stderr
    run = start_tracing(hotprobe_as(1654), target.pid, "price", "-n", 2)
    assert "another hotprobe is tracing" in hotprobe("trace", target.pid, status=1).stderr
    wait_for_switch(target, "on")
    ask(target, "repeat 5")
    assert run.finish().stdout.count("< Shop\\price") == 2


@pytest.mark.parametrize(
    "jit, container", [(False, False), (True, False), pytest.param(True, True, marks=pytest.mark.full)]
)
def test_a_pool_under_load_with_preloading_and_recycled_workers(hotprobe, cleanup, jit, container):
    library = tools.public(php.SCRIPTS) / "trace/site/library.php"
    ini = {
        **loaded(),
        "opcache.preload": library,
        "opcache.preload_user": "www-data",
        **(php.JIT if jit else {}),
    }
    pool = cleanup.enter_context(
        php.Fpm("trace/site", ini=ini, pool={"pm.max_requests": 50}, container=container)
    )
    first_workers = set(pool.workers())
    load = cleanup.enter_context(Load(pool.url + "/cart?token=secret", connections=4))
    other_load = cleanup.enter_context(Load(pool.url + "/other", connections=1))
    result = hotprobe("trace", pool.pid, "sum_of_squares", "--url", "/cart", "-n", 600, "--json")
    squares = hotprobe("trace", pool.pid, "square", "sum_of_squares", "-n", 5000, "--summary", "--json")
    assert load.stop().failed == other_load.stop().failed == 0

    exits = events(result, "exit")
    assert len(exits) == 600 and {event["result"] for event in exits} <= {"338350"}
    assert len({event["pid"] for event in exits} - first_workers) >= 5
    ended = [event for event in events(result, "request_end") if event["finished"]]
    assert {(event["method"], event["path"], event["status"]) for event in ended} == {("GET", "/cart", 200)}
    assert "secret" not in result.stdout and counts(squares)["square"] > 4500
    assert "signal" not in pool.stderr.text().lower()

    def each_has_one_file():
        # A worker whose last request was its 50th is on its way out.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return [len(php_extension.files_of(pid)) for pid in [pool.pid, *pool.workers()]] == [1] * (
                1 + len(first_workers)
            )

    wait_until(each_has_one_file, "one file in each process of the pool")


def test_workers_of_apache_are_traced_from_their_first_request(hotprobe, cleanup):
    server = cleanup.enter_context(php.Apache("trace/site", ini=loaded()))
    run = start_tracing(hotprobe, server.pid, "square")
    assert server.get("/index.php?x=1") == "338350"
    wait_until(lambda: "GET /index.php  ended with status 200" in run.stdout.text(), "the request's end")
    assert run.interrupt().stdout.count("< square") == 100


def test_all_means_every_php_process(hotprobe):
    """In a PID namespace that holds nothing else."""
    tools.need_root()
    start = shlex.join(php.command(tools.public(php.SCRIPTS) / COMMANDS, ini=loaded())) + " <<<forever"
    steps = f'exec 3< <({start}) 4< <({start}); read -ru 3; read -ru 4; "$@"; exit'
    inside = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "bash", "-c", steps, "bash"]
    result = hotprobe("trace", "all", "nap", "-n", 6, "--json", through=inside)
    assert len({event["pid"] for event in events(result, "enter")}) == 2, result.stderr


def test_without_the_extension_slow_calls_are_sampled(hotprobe, script):
    target = script(extension=False)
    target.send("forever")
    result = hotprobe("trace", target.pid, "nap", "usleep", "-n", 2, "--slower-than", "100ms")
    assert "extension is not loaded" in result.stderr and "hotprobe extension" in result.stderr
    assert result.stdout.startswith("Sampled calls, at a resolution of 1.0 ms")
    assert outline(result).endswith("  > Shop\\nap\n    > usleep\n    < usleep\n  < Shop\\nap\n")
    assert re.search(r"< usleep  total ~\d", result.stdout)


def test_dotnet_calls_are_sampled(hotprobe, workload):
    target = workload("spin")
    result = hotprobe("trace", target.pid, "-d", "1500ms", "--summary", "--json")
    assert result.json["sampled"] and any("Spin" in name for name in counts(result))


def test_dotnet_threads_that_wait_for_work_make_no_calls(hotprobe, workload):
    target = workload("spin")
    target.ask("web")
    names = counts(hotprobe("trace", target.pid, "-d", "1s", "--summary", "--json"))
    assert any("Spin" in name for name in names)
    assert not any("SocketAsyncEngine" in name or "GateThread" in name for name in names)


@pytest.mark.full
def test_a_refusal_says_why_and_falls_back_to_sampling(hotprobe, script):
    result = hotprobe("trace", script("8.1", True).pid, "-d", "500ms")
    assert "refuses to trace" in result.stderr and "JIT" in result.stderr and "fgets" in result.stdout


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ((), "name a target"),
        (("-f", "type=file,content=x"), "type=url|function|class"),
        (("--slower-than", "soon"), "not a duration"),
        (("-o", "calls.txt"), "calls.txt"),
        (("-n", 0), "--limit"),
        (("--save-args",), "goes with -o"),
    ],
)
def test_bad_arguments(hotprobe, script, arguments, complaint):
    target = (script(extension=False).pid,) if arguments else ()
    assert complaint in hotprobe("trace", *target, *arguments, status=2).stderr
