"""One suite for every store. Each answer is compared with what the uploads imply, so all stores agree."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig.child import wait_until
from rig.recording import PERIOD, SECOND, Chunk, Run, encode, folded

DAY = 86_400
# A UTC midnight, far enough in the past that every roll-up around it is due.
T0 = (int(time.time()) // DAY - 5) * DAY


@pytest.fixture
def server(serve, store_flags):
    return serve(*store_flags)


def wait_for_rollups(server):
    wait_until(lambda: server.metrics()["hotprobe_server_pending_rollups"] == 0, "the roll-ups", step=0.1)


def test_an_empty_store_answers_with_nothing(server):
    assert server.get("services").json == {"services": []}
    assert server.get("processes", service="shop").json == {"processes": [], "labels": {}}
    assert server.get("chart", service="shop").json["points"] == []
    assert server.get("profile", service="shop").json["rows"] == []
    assert server.folded() == {}
    assert "no cpu samples" in server.get("diff", service="shop", status=404).json["error"]
    assert server.get("/readyz").body == b"ok\n"


def test_an_upload_counts_once_however_it_comes_again(serve, store_flags, server):
    chunks = [Chunk(T0 + 10 * i, [Run("A.Main;A.Work", 3 + i)]) for i in range(4)]
    first = server.upload(encode(*chunks[:2])).json
    assert (first["profiles"], first["duplicates"]) == (2, 0)
    assert server.folded(from_=first["from"], to=first["to"]) == folded(chunks[:2])

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: server.upload(encode(*chunks[:3])).json, range(8)))
    assert sum(answer["profiles"] for answer in answers) == 1

    server.stop()
    server = serve(*store_flags)
    again = server.upload(encode(*chunks, chunks[3])).json
    assert (again["profiles"], again["duplicates"]) == (1, 4)
    assert server.folded() == folded(chunks)
    assert server.upload(encode(*chunks), "another").json["profiles"] == 4
    assert server.folded() == server.folded("another") == folded(chunks)


def test_a_profile_without_a_time_counts_once_too(server):
    first = server.upload(b"main;work 12\nmain 3\n").json
    wait_until(lambda: time.time() > first["from"] + 1, "the next second")
    assert server.upload(b"main;work 12\nmain 3\n").json["duplicates"] == 1
    assert server.folded(from_="-10m") == {"main;work": 12, "main": 3}


def test_any_range_and_filter_gives_exactly_its_profiles(server):
    dice = random.Random(1)
    label_sets = [{"pod": pod, "version": version} for pod, version in ["a1", "b1", "c2"]] + [{"pod": "d"}]
    uploads = []

    def upload(labels, count):
        chunks = []
        for _ in range(count):
            start = T0 + dice.choice(
                [dice.randrange(-120, 120), dice.randrange(4000), dice.randrange(3 * DAY)]
            )
            runs = [
                Run(f"A.Main;A.F{dice.randrange(5)};A.G{dice.randrange(5)}", dice.randint(1, 3), event)
                for event in ("cpu", "cpu", "wall")
            ]
            chunks.append(Chunk(start, runs, lost=len(uploads) + len(chunks)))
        server.upload(encode(*chunks), label=[f"{name}={value}" for name, value in labels.items()])
        uploads.extend((labels, chunk) for chunk in chunks)

    def check(queries):
        for _ in range(queries):
            edges = [-DAY, -60, 0, 600, 3600, DAY, 4 * DAY, dice.randrange(-120, 120), dice.randrange(4000)]
            start, end = sorted(T0 + edge for edge in dice.sample(edges, 2))
            wanted = dice.choice(
                [{}, {}, {"version": "1"}, {"version": ""}, {"pod": "a"}, {"pod": "c", "version": "1"}]
            )
            chunks = [
                chunk
                for labels, chunk in uploads
                if start <= chunk.start < end
                and all(labels.get(name, "") == value for name, value in wanted.items())
            ]
            query = dict(from_=start, to=end, label=[f"{name}={value}" for name, value in wanted.items()])
            event = dice.choice(["cpu", "wall"])
            assert server.folded(event=event, **query) == folded(chunks, event), query

            step = dice.choice([70, 600, 3600, DAY])
            steps = {}
            for chunk in chunks:
                steps.setdefault(chunk.start // step * step, []).append(chunk)
            points = server.get("chart", service="shop", step=step, **query).json["points"]
            assert [(p["time"], p["profiles"], p["duration"], p["lost"], p[event]) for p in points] == [
                (
                    at,
                    len(some),
                    len(some) * 10 * SECOND,
                    sum(c.lost for c in some),
                    1000 * sum(folded(some, event).values()),
                )
                for at, some in sorted(steps.items())
            ]

    for labels in label_sets:
        upload(labels, 120)
    check(8)
    wait_for_rollups(server)
    check(20)
    upload(label_sets[0], 10)  # late, into ranges that are rolled up
    check(8)


def test_services_and_processes_are_listed_with_their_labels(server):
    runs = [Run("A.Main")]
    server.upload(
        encode(Chunk(T0, runs, process_labels={"host": "h1", "pod": "own"})), pod="web-1", label="team=red"
    )
    server.upload(encode(Chunk(T0 + 50, runs, pid=8), Chunk(T0 + DAY, runs, pid=8)), version="2")
    server.upload(encode(Chunk(T0 + 20, runs)), "cart")

    assert server.get("services").json["services"] == [
        {"name": "cart", "processes": 1, "runtimes": ["dotnet"], "first": T0 + 20, "last": T0 + 20},
        {"name": "shop", "processes": 2, "runtimes": ["dotnet"], "first": T0, "last": T0 + DAY},
    ]
    for query in ({"from_": T0 + 21}, {"to": T0 + 20}, {"label": "team=red"}):
        assert [service["name"] for service in server.get("services", **query).json["services"]] == ["shop"]
    listing = server.get("processes", service="shop").json
    common = {"runtime": "dotnet", "runtime_version": "10.0.0"}
    assert [process["labels"] for process in listing["processes"]] == [
        {**common, "pid": "8", "version": "2"},
        {**common, "pid": "7", "host": "h1", "pod": "web-1", "team": "red"},
    ]
    assert listing["processes"][0]["command"] == "dotnet Shop.dll"
    assert listing["labels"]["pid"] == ["7", "8"]


@pytest.mark.parametrize(
    "text", ["'; DROP TABLE profiles; --", 'a\\"b\\ %s {x} \t\n\0z', "<script>/../é 店&=+"]
)
def test_names_and_labels_stay_text(server, text):
    chunk = Chunk(T0, [Run("A.Main;A.it's\\ <b>")], command=text)
    server.upload(encode(chunk), text, label=f"note={text}")
    server.upload(encode(Chunk(T0, [Run("B.Other")])), text, label="note=plain")
    assert [service["name"] for service in server.get("services").json["services"]] == [text]
    (process,) = server.get("processes", service=text, label=f"note={text}").json["processes"]
    assert process["labels"]["note"] == process["command"] == text
    assert server.folded(text, label=f"note={text}") == folded([chunk])
    assert server.folded(text[:-1]) == {}


def test_the_views_of_a_range_are_those_of_the_file(server, hotprobe, tmp_path):
    def runs(i):
        return [
            Run("A.Main;A.Work", 40 + i, labels={"method": "GET", "path": f"/cart/{'ab'[i % 2]}"}),
            Run("A.Main;A.Wait", 1000, "wall"),
            Run("A.Job;A.Step", 7, thread=f"job {i}"),
            Run("A.Job;A.Sleep", 100 + i, "wall", f"job {i}"),
            Run("A.Main;A.New", 2, "alloc"),
        ]

    chunks = [Chunk(T0 + 10 * i, runs(i), ended=[f"job {i}"], lost=i) for i in range(3)]
    (tmp_path / "a.hotprobe").write_bytes(encode(*chunks))
    for chunk in reversed(chunks):
        server.upload(encode(chunk))

    def rows(report, *left_out):
        return sorted(
            str({key: value for key, value in row.items() if key not in left_out}) for row in report["rows"]
        )

    for view in ("methods", "threads", "lifecycle", "stacks", "endpoints"):
        local = hotprobe("report", "a.hotprobe", "--view", view, "--json").json
        remote = hotprobe(
            "report", "--server", server.url, "--service", "shop", "--view", view, "--json"
        ).json
        assert local["rows"] and remote["quality"] == local["quality"]
        # Threads are numbered anew, and the file says anew in each chunk when a thread was first seen.
        changed = ("id", "created_ns")
        assert rows(remote, *changed) == rows(local, *changed), view


def test_processes_with_the_same_thread_ids_stay_apart(server, hotprobe):
    for pid, name in ((7, "A.One"), (8, "A.Two")):
        server.upload(
            encode(
                *(Chunk(T0 + 10 * i, [Run(name, 1000, "wall"), Run(name, pid)], pid=pid) for i in range(2))
            )
        )
    query = ("--server", server.url, "--service", "shop", "--json")
    threads = hotprobe("report", "--view", "threads", *query).json["rows"]
    assert [thread["cpu_ns"] for thread in threads] == [16 * PERIOD, 14 * PERIOD]
    stacks = hotprobe("report", "--view", "stacks", *query).json["rows"]
    assert [stack["longest_ns"] for stack in stacks] == [20 * SECOND] * 2


def test_a_long_range_comes_as_totals_with_its_endpoints(server, hotprobe, tmp_path):
    runs = [Run("A.Main;A.Work", 2, labels={"method": "GET", "path": "/cart"}), Run("A.Main;A.Work")]
    chunks = [Chunk(T0 + 10 * i, runs) for i in range(201)]
    server.upload(encode(*chunks))
    assert (
        server.get("profile", service="shop", format="view", to=T0 + 2000).headers["Hotprobe-Detail"]
        == "timeline"
    )
    answer = server.get("profile", service="shop", format="hotprobe")
    assert (answer.headers["Hotprobe-Detail"], answer.headers["Hotprobe-Profiles"]) == ("totals", "201")
    (tmp_path / "all.hotprobe").write_bytes(answer.body)
    hotprobe("convert", "all.hotprobe", "cart.folded", "--endpoint", "/cart")
    assert (tmp_path / "cart.folded").read_text() == f"A.Main;A.Work {201 * 2 * PERIOD // 1000}\n"
    assert server.folded(detail="timeline") == folded(chunks)


def test_a_diff_of_versions_names_what_grew_whatever_the_replicas(server):
    for pid in (1, 2, 3):
        server.upload(
            encode(
                Chunk(
                    T0,
                    [Run("A.Main;A.Steady", 300), Run("A.Main;A.Parse", 100), Run("A.Main;A.Old", 500)],
                    pid=pid,
                )
            ),
            version="1",
        )
    server.upload(
        encode(Chunk(T0 + 600, [Run("A.Main;A.Steady", 300), Run("A.Main;A.Parse", 400)])), version="2"
    )
    by_version = server.get("diff", service="shop", label="version=2", base_label="version=1").json
    assert by_version == server.get("diff", service="shop", from_=T0 + 1, base_from=T0, base_to=T0 + 1).json
    assert by_version["rows"][0]["name"] == "A.Parse"
    rows = {row["name"]: row for row in by_version["rows"]}
    assert rows["A.Parse"]["self"] == {
        "before": pytest.approx(100 * PERIOD),
        "after": 400 * PERIOD,
        "noise": False,
    }
    assert rows["A.Steady"]["self"]["noise"]
    assert rows["A.Old"]["presence"] == "vanished"


def test_retention_by_age_hides_and_refuses_what_is_older(serve, store_flags, server):
    old, new = Chunk(T0, [Run("A.Old")]), Chunk(int(time.time()), [Run("A.New")])
    server.upload(encode(old, new))
    server.upload(encode(old), "gone")
    server.stop()
    server = serve(*store_flags, "--retention", "2d")
    assert server.folded() == folded([new])
    assert [service["name"] for service in server.get("services").json["services"]] == ["shop"]
    assert server.upload(encode(old), status=422).json["limit"] == "retention"
