"""Workers that stay: those of queues and of RoadRunner, and the threads of a thread-safe PHP."""

import os
import shlex

import pytest
from rig import php, php_apps, tools
from rig.child import Child, wait_until
from rig.php_extension import built, loaded, start_tracing, thread_starter
from rig.profile import Capture

FULL = pytest.mark.full


def busy_threads(hotprobe, pid):
    groups = hotprobe("dump", pid, "--json").json["groups"]
    return [thread for group in groups if not group["idle"] for thread in group["threads"]]


@FULL
@pytest.mark.parametrize("framework", ["laravel", "symfony"])
def test_a_queue_worker_is_idle_or_in_a_named_job(hotprobe, cleanup, framework):
    ini = {"extension": php_apps.LARAVEL_EXTENSIONS + " posix"}
    worker = cleanup.enter_context(php.Script("queues.php", framework, ini=ini))
    wait_until(lambda: not busy_threads(hotprobe, worker.pid), "it to be idle")
    running = Capture(hotprobe, worker.pid)
    worker.send("400")
    (thread,) = wait_until(
        lambda: [each for each in busy_threads(hotprobe, worker.pid) if each["method"]], "the job"
    )
    assert (thread["method"], thread["path"]) == ("JOB", "SendInvoice")
    wait_until(lambda: not busy_threads(hotprobe, worker.pid), "the job to end")
    rows = running.stop().rows("endpoints")
    assert set(rows) == {"JOB SendInvoice"} and rows["JOB SendInvoice"]["longest_ns"] > 200e6


def assert_counted(rows, name, sent, least_ms):
    """What hotprobe was held up for too long to see, it estimates."""
    unseen = rows.get("* /{unseen}", {"requests": 0})["requests"]
    row = rows[name]
    assert sent - max(3 * unseen, 0.02 * sent) - 1 <= row["requests"] <= sent
    assert 0.9 * least_ms * 1e6 < row["mean_ns"] <= row["longest_ns"] and row["p95_ns"] <= row["longest_ns"]


@FULL
@pytest.mark.parametrize("framework", ["laravel", "symfony"])
def test_jobs_that_follow_each_other_are_counted(hotprobe, cleanup, framework):
    ini = {"extension": php_apps.LARAVEL_EXTENSIONS + " posix"}
    worker = cleanup.enter_context(php.Script("queues.php", framework, ini=ini))
    wait_until(lambda: not busy_threads(hotprobe, worker.pid), "it to be idle")
    running = Capture(hotprobe, worker.pid)
    worker.send("8\n" * 199 + "300")
    wait_until(lambda: busy_threads(hotprobe, worker.pid), "the jobs")
    wait_until(
        lambda: not busy_threads(hotprobe, worker.pid) and not busy_threads(hotprobe, worker.pid), "their end"
    )
    rows = running.stop().rows("endpoints")
    assert_counted(rows, "JOB SendInvoice", 200, 8)
    assert rows["JOB SendInvoice"]["p95_ns"] < 100e6 < 290e6 < rows["JOB SendInvoice"]["longest_ns"]


def test_requests_of_apache_are_counted(hotprobe, cleanup):
    server = cleanup.enter_context(php.Apache(ini={"zend_extension": "opcache"}))
    server.get("/nap.php")
    running = Capture(hotprobe, server.pid)
    for _ in range(100):
        server.get("/nap.php")
    assert_counted(running.stop().rows("endpoints"), "GET /nap.php", 100, 10)


@pytest.fixture
def roadrunner(cleanup):
    """A shell of that name stands in for the server. It has two workers, and a FIFO for each."""
    folder = tools.scratch()
    (folder / "rr").symlink_to(tools.program("bash"))
    fifos = [folder / name for name in ("a", "b")]
    for fifo in fifos:
        os.mkfifo(fifo)
    workers = (shlex.join(php.command(php.SCRIPTS / "roadrunner.php", fifo, ini=loaded())) for fifo in fifos)
    script = "".join(f"RR_RELAY=pipes setpriv --pdeathsig KILL {worker} & " for worker in workers) + "read"
    server = cleanup.enter_context(Child([folder / "rr", "-c", script]))
    assert server.stdout.next() and server.stdout.next()
    return server, fifos


def test_roadrunner_stands_for_its_workers(hotprobe, roadrunner):
    server, fifos = roadrunner
    pid = server.process.pid
    assert [row["master"] for row in hotprobe("ps", "--json").json if row.get("master") == pid] == [pid, pid]
    wait_until(lambda: "2 workers: 0 busy, 2 idle" in hotprobe("dump", pid).stdout, "them to be idle")
    running = Capture(hotprobe, pid)
    fifos[0].write_text("/orders/17?key=secret\n")
    (thread,) = wait_until(
        lambda: [each for each in busy_threads(hotprobe, pid) if each["method"]], "the request"
    )
    assert (thread["method"], thread["path"]) == ("GET", "/orders/17")
    wait_until(lambda: not busy_threads(hotprobe, pid), "the request to end")
    (request,) = running.stop().report("requests")["rows"]
    assert request["name"] == "GET /orders/{id}" and request["duration_ns"] > 500e6

    run = start_tracing(hotprobe, pid, "serve", "-n", 1)
    fifos[1].write_text("/orders/18\n")
    assert "> Spiral\\RoadRunner\\serve()" in run.finish().stdout


def test_an_endpoint_has_a_count_unless_it_is_too_brief_to_see(hotprobe, roadrunner):
    server, fifos = roadrunner
    running = Capture(hotprobe, server.process.pid)
    fifos[0].write_text("/orders/17?8000\n" * 100)
    fifos[1].write_text("/health?100\n" * 2000)
    for _ in range(2100):
        assert server.stdout.next() == "served\n"
    rows = running.stop().rows("endpoints")
    assert_counted(rows, "GET /orders/{id}", 100, 8)
    assert (rows["GET /health"]["requests"], rows["GET /health"]["mean_ns"]) == (None, None)


@FULL
def test_the_extension_traces_each_thread_of_a_thread_safe_build(hotprobe, cleanup):
    version = "8.2-zts"
    ini = {"extension": f"{built(version)} {thread_starter(version)}"}
    server = cleanup.enter_context(php.Script("threads/main.php", version=version, ini=ini))
    assert "it is loaded" in hotprobe("doctor", server.pid).stdout
    descriptors = len(os.listdir(f"/proc/{server.pid}/fd"))
    run = start_tracing(hotprobe, server.pid, "handle_request", "--summary", "--json")
    for _ in range(3):
        server.send("4 100")
        assert server.stdout.next() == "done\n"
    (row,) = run.interrupt().json["rows"]
    assert (row["name"], row["calls"]) == ("handle_request", 1200)
    assert len(os.listdir(f"/proc/{server.pid}/fd")) == descriptors

    # Threads that run already.
    server.send("3 100000")
    wait_until(lambda: len(os.listdir(f"/proc/{server.pid}/fd")) >= descriptors + 3, "the threads")
    lines = hotprobe("trace", server.pid, "handle_request", "-n", 300, "--json").stdout.splitlines()
    assert len({line.split('"thread":')[1].split(",")[0] for line in lines}) == 3
