"""Services that make up names, paths or labels without end; and what must not be stored twice, or at all."""

import contextlib
import gzip
import itertools
import random
import sqlite3
import string
import time

import pytest
from rig.child import wait_until
from rig.recording import PERIOD, Chunk, Run, encode, folded
from rig.stand_ins import Receiver

NOW = int(time.time())
DROPPED = 'hotprobe_server_dropped_profiles_total{reason="max-size"}'


@pytest.fixture(params=["sqlite", "clickhouse"])
def store_flags(request):
    return [] if request.param == "sqlite" else ["--store", request.getfixturevalue(request.param).url()]


def new_names(seed, count):
    dice = random.Random(seed)
    return "".join(f"main;{dice.randbytes(24).hex()} 1\n" for _ in range(count)).encode()


def request(path, count=1, method="GET"):
    return Run("A.Main;A.Work", count, labels={"method": method, "path": path})


def endpoints(hotprobe, *source):
    rows = hotprobe("report", *source, "--view", "endpoints", "--json").json["rows"]
    return {row["name"]: row["cpu_ns"] // PERIOD for row in rows}


def told(server, cause):
    """The counts in the log of a server that has stopped. Each line must name only the noisy service."""
    lines = [line for line in server.stderr.text(5).splitlines() if cause in line]
    return [int(line.split(": ")[-1].removesuffix(" of 'noisy'")) for line in lines]


def test_a_flood_of_names_costs_only_its_own_oldest_profiles_and_is_told(serve):
    server = serve("--max-size", "500KB")
    quiet = [Chunk(NOW - 86_400 * i, [Run(f"A.Main;A.Q{i}")]) for i in range(10)]
    server.upload(encode(*quiet), "quiet")
    for seed in range(60):
        server.upload(new_names(seed, 1000), "noisy")
    wait_until(lambda: server.metrics()["hotprobe_server_store_bytes"] <= 500_000, "retention", step=0.1)
    assert server.folded("quiet") == folded(quiet)
    kept = server.folded("noisy")
    assert new_names(59, 1).decode().split()[0] in kept
    dropped = 60 - len(kept) // 1000
    wait_until(lambda: server.metrics()[DROPPED] == dropped, "the count")
    server.stop()
    assert sum(told(server, "--max-size")) == dropped


def test_a_flood_of_short_processes_is_charged_for_their_commands(serve):
    server = serve("--max-size", "1MB")
    for seed in range(15):
        server.upload(new_names(seed, 1000), "quiet")
    assert 250_000 < server.metrics()["hotprobe_server_store_bytes"] < 500_000
    for first in range(1, 400, 100):
        jobs = (Chunk(NOW, [Run("A.Job")], pid=first + i, command="job " * 250) for i in range(100))
        server.upload(encode(*jobs), "noisy")
    wait_until(lambda: server.metrics()["hotprobe_server_store_bytes"] <= 1_000_000, "retention", step=0.1)
    assert server.metrics()[DROPPED] > 0 and len(server.folded("quiet")) == 15_000


def test_a_flood_of_series_keeps_no_other_service_out(serve):
    server = serve("--max-series", "2")
    file = encode(Chunk(NOW, [Run("A.Main")]))
    for pod, status in enumerate([200, 200, 422]):
        server.upload(file, "noisy", pod=pod, status=status)
    server.upload(file, "quiet")
    server.stop()
    assert "refused 1 uploads: 1 of 'noisy'" in server.stderr.text(5)


# ClickHouse lists 20,000 at a time.
@pytest.mark.parametrize("count", [3000, pytest.param(21_000, marks=pytest.mark.full)])
def test_the_list_of_services_outlasts_one_with_too_many_series(serve, store_flags, count):
    server = serve(*store_flags, "--query-memory", count * 1000)
    for first in range(0, count, 3000):
        server.upload(encode(*(Chunk(NOW, [Run("A.Main")], pid=first + i + 1) for i in range(3000))), "noisy")
    server.upload(encode(Chunk(NOW, [Run("A.Main")])), "quiet")
    assert server.get("processes", service="noisy", status=422).json["limit"] == "query-cost"
    listed = server.get("services").json["services"]
    assert [(each["name"], each["processes"]) for each in listed] == [("noisy", count), ("quiet", 1)]


def test_paths_are_folded_and_a_service_has_only_so_many(serve, store_flags, hotprobe):
    server = serve(*store_flags)
    words = ["".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=3)][:2100]
    runs = [request(f"/wiki/{word}") for word in words] + [request("/zoo", method="MADEUP")]
    runs += [request(f"/users/{number}") for number in range(50)]
    server.upload(encode(Chunk(NOW - 100, runs, seconds=60)), "noisy")
    later = encode(Chunk(NOW, [request("/users/7", 2), request("/new", 3)]))
    for service in ("noisy", "quiet"):
        server.upload(later, service)

    found = endpoints(hotprobe, "--server", server.url, "--service", "noisy")
    assert len(found) == 2002
    assert (found["GET /users/{id}"], found["GET /{other}"], found["OTHER /{other}"]) == (52, 104, 1)
    assert endpoints(hotprobe, "--server", server.url, "--service", "quiet") == {
        "GET /users/{id}": 2,
        "GET /new": 3,
    }
    assert server.metrics()["hotprobe_server_dropped_paths_total"] == 105
    server.stop()
    assert sum(told(server, "/{other}")) == 105


def test_a_query_stops_at_its_memory_and_gives_it_back(serve, store_flags):
    server = serve(*store_flags, "--query-memory", "10MB")
    server.upload(new_names(0, 20_000), "noisy")
    server.upload(new_names(0, 2000), "quiet")
    for kind in ("json", "folded", "pprof", "speedscope", "hotprobe", "html", "view"):
        refused = server.get("profile", service="noisy", format=kind, status=422).json
        assert refused["limit"] == "query-cost" and "--query-memory" in refused["error"]
        server.get("profile", service="quiet", format=kind)


def test_an_answer_that_spells_out_deep_stacks_counts_as_memory_too(serve):
    server = serve("--query-memory", "10MB")
    trunk = ";".join(f"f{i}" for i in range(2000))
    server.upload(gzip.compress("".join(f"{trunk};g{i} 1\n" for i in range(1000)).encode(), 1))
    assert server.get("profile", service="shop").json["total"] == 1000
    for kind in ("folded", "pprof"):
        assert (
            "--query-memory" in server.get("profile", service="shop", format=kind, status=422).json["error"]
        )


OLD = Chunk(NOW, [request("/reset/4f2a9c1e7b3d5f60")], command="php job.php --password=hunter2")


def test_secrets_of_an_old_file_are_neither_sent_nor_stored(serve, hotprobe, tmp_path):
    def check(file):
        (tmp_path / "seen.hotprobe").write_bytes(file)
        report = hotprobe("report", "seen.hotprobe", "--view", "endpoints", "--json").stdout
        assert "/reset/{id}" in report and "--password=***" in report

    (tmp_path / "old.hotprobe").write_bytes(encode(OLD))
    with Receiver() as receiver:
        hotprobe("upload", "old.hotprobe", "--server", receiver.url, "--service", "shop")
    (sent,) = (each.body for each in receiver.accepted)
    check(sent)
    assert b"hunter2" not in sent

    server = serve()
    server.upload(encode(OLD))
    assert server.upload(sent).json["duplicates"] == 1
    check(server.get("profile", service="shop", format="hotprobe").body)
    with contextlib.closing(sqlite3.connect(tmp_path / "data/profiles.sqlite")) as database, database:
        assert database.execute("SELECT command FROM series").fetchall() == [(b"php job.php --password=***",)]
        database.execute("UPDATE series SET command = ?", [OLD.command.encode()])
    assert b"hunter2" not in server.get("processes", service="shop").body


@pytest.mark.parametrize("kind", ["hotprobe", "pprof", "folded", "large.folded", "nettrace"])
def test_a_file_counts_once_however_it_is_sent(serve, store_flags, hotprobe, workload, tmp_path, kind):
    server = serve(*store_flags)
    path = tmp_path / f"a.{kind}"
    (tmp_path / "a.hotprobe").write_bytes(encode(OLD))
    if kind == "large.folded":
        path.write_bytes(new_names(0, 20_000))
    elif kind == "nettrace":
        hotprobe("collect", workload("paced 0.1").pid, "-d", "300ms", "-o", path)
    elif kind != "hotprobe":
        hotprobe("convert", "a.hotprobe", path)
    if kind == "pprof":  # which is written gzipped
        path.write_bytes(gzip.decompress(path.read_bytes()))
    (tmp_path / "a.gz").write_bytes(gzip.compress(path.read_bytes(), 1))

    count = server.upload(path.read_bytes()).json["profiles"]
    link = ("--server", server.url, "--service", "shop", "--json")
    answers = [
        server.upload((tmp_path / "a.gz").read_bytes()).json,
        hotprobe("upload", path, *link).json,
        hotprobe("upload", "a.gz", *link).json,
        hotprobe("upload", "-", *link, through=["sh", "-c", 'cat "$0" | "$@"', str(path)]).json,
    ]
    assert count > 0 and [(each["profiles"], each["duplicates"]) for each in answers] == [(0, count)] * 4
