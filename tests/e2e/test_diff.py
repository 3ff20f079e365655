"""diff under unequal load, on a real PHP-FPM pool and through a server."""

import itertools
import random
import time

import pytest
from rig import php, procfs
from rig.recording import Chunk, Run, encode

# A change of up to this factor that all methods share is the machine's, by src/analysis/README.md.
DRIFT = 1.1


@pytest.fixture
def pool(cleanup):
    return cleanup.enter_context(php.Fpm("pricing"))


@pytest.fixture
def record(hotprobe, pool):
    numbers = itertools.count()
    moments = random.Random(1)

    def record(requests, pause_s, dearness=1.0):
        path = f"{next(numbers)}.hotprobe"
        run = hotprobe.start_recording(pool.pid, "-e", "cpu", "--rate", 1000, "-o", path)
        for _ in range(requests):
            pool.get(f"/?dearness={dearness}")
            time.sleep(moments.uniform(0, 2 * pause_s))
        run.interrupt()
        return path

    return record


@pytest.mark.full
def test_a_dearer_function_comes_first_under_less_load(hotprobe, record, serve, tmp_path):
    before, after = record(400, 0), record(250, 0.006, dearness=3)
    for options, basis in (((), "request"), (("--by", "share"), "share")):
        report = hotprobe("diff", before, after, "--json", *options).json
        assert (report["by"], report["before"]["requests"], report["after"]["requests"]) == (basis, 400, 250)
        first = report["rows"][0]
        assert first["name"] == "price" and not first["noise"] and first["self"]["delta"] > 0
    text = hotprobe("diff", before, after).stdout
    assert "Compared by request" in text and "can show a change of" in text

    server = serve()
    for version, file in (("1", before), ("2", after)):
        server.upload((tmp_path / file).read_bytes(), version=version)
    local = hotprobe("diff", before, after, "--json").json
    remote = hotprobe("diff", "--server", server.url, "shop,version=1", "shop,version=2", "--json").json
    answer = server.get("diff", service="shop", label="version=2", base_label="version=1").json
    for report in (remote, answer):
        assert (report["by"], report["before_factor"]) == ("request", 250 / 400)
        assert report["rows"][0]["name"] == "price"
        assert report["rows"][0]["self"]["after"] == local["rows"][0]["self"]["after"]
    assert remote["after"]["quality"]["samples"] == local["after"]["quality"]["samples"]
    # One profile without a count would make each request seem dearer.
    server.upload(encode(Chunk(int(time.time()), [Run("A.Other")])), version="2")
    assert server.get("diff", service="shop", label="version=2", base_label="version=1").json["by"] == "share"


@pytest.mark.parametrize("profiles", [10, 250])
def test_a_server_takes_long_calls_for_no_change(hotprobe, serve, profiles):
    server = serve()
    draw = random.Random(2)
    start = int(time.time()) - 10 * profiles
    for version in range(6):
        calls = [
            [Run(f"A.Main;A.F{draw.randrange(10)}", 20) for _ in range(500 // profiles)]
            for _ in range(profiles)
        ]
        seconds = max(1, 100 // profiles)
        chunks = (Chunk(start + 10 * i, runs, seconds) for i, runs in enumerate(calls))
        server.upload(encode(*chunks), version=str(version))
    for version in range(5):
        sides = f"version={version}", f"version={version + 1}"
        report = hotprobe("diff", "--server", server.url, "--service", "shop", *sides, "--json").json
        assert report["after"]["quality"]["samples"] == 10_000
        assert all(row["noise"] for row in report["rows"])
        answer = server.get("diff", service="shop", base_label=sides[0], label=sides[1]).json
        assert all(row["self"]["noise"] for row in answer["rows"])


@pytest.mark.full
@pytest.mark.parametrize("basis", ["request", "share"])
def test_a_pool_seldom_differs_from_itself(hotprobe, pool, record, basis):
    def used_s():
        return sum(map(procfs.cpu_seconds, procfs.children(pool.pid)))

    true_s = {}
    for pause_s in (0, 0.003, 0.006) * 5:
        before_s = used_s()
        file = record(300, pause_s)
        true_s[file] = used_s() - before_s
    # On a shared host the same requests can truly cost a third more, which a diff by request must show.
    pairs = [
        (one, other)
        for one, other in itertools.combinations(true_s, 2)
        if basis == "share" or 1 / DRIFT <= true_s[one] / true_s[other] <= DRIFT
    ]
    assert len(pairs) >= 25, true_s
    reports = [hotprobe("diff", *pair, "--by", basis, "--json").json for pair in pairs]
    assert sum(not all(row["noise"] for row in report["rows"]) for report in reports) <= len(pairs) // 21
