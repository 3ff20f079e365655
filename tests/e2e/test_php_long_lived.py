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
    worker.send("")
    (thread,) = wait_until(
        lambda: [each for each in busy_threads(hotprobe, worker.pid) if each["method"]], "the job"
    )
    assert (thread["method"], thread["path"]) == ("JOB", "SendInvoice")
    wait_until(lambda: not busy_threads(hotprobe, worker.pid), "the job to end")
    rows = running.stop().rows("endpoints")
    assert set(rows) == {"JOB SendInvoice"} and rows["JOB SendInvoice"]["longest_ns"] > 200e6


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
    return server.process.pid, fifos


def test_roadrunner_stands_for_its_workers(hotprobe, roadrunner):
    pid, fifos = roadrunner
    assert [row["master"] for row in hotprobe("ps", "--json").json if row.get("master") == pid] == [pid, pid]
    wait_until(lambda: "2 workers: 0 busy, 2 idle" in hotprobe("dump", pid).stdout, "them to be idle")
    running = Capture(hotprobe, pid)
    fifos[0].write_text("/orders/17?key=secret")
    (thread,) = wait_until(
        lambda: [each for each in busy_threads(hotprobe, pid) if each["method"]], "the request"
    )
    assert (thread["method"], thread["path"]) == ("GET", "/orders/17")
    wait_until(lambda: not busy_threads(hotprobe, pid), "the request to end")
    (request,) = running.stop().report("requests")["rows"]
    assert request["name"] == "GET /orders/{id}" and request["duration_ns"] > 500e6

    run = start_tracing(hotprobe, pid, "serve", "-n", 1)
    fifos[1].write_text("/orders/18")
    assert "> Spiral\\RoadRunner\\serve()" in run.finish().stdout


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
