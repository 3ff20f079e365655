"""What only the ClickHouse store has. test_server_stores.py holds it to the same answers as SQLite."""

import base64
import json
import random
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from rig.child import wait_until
from rig.clickhouse import CLUSTER, PASSWORD, USER, Cluster, Node
from rig.recording import Chunk, Run, encode, folded

DAY = 86_400
NOW = int(time.time())
FIXTURES = Path(__file__).parent.parent / "fixtures"
TABLES = ["profiles_v1", "series_v1", "stacks_v1", "texts_v1"]


def chunks_of(round_, processes=8):
    """Each has a stack of its own, and their processes fall on both shards."""
    return [
        Chunk(
            NOW - 3000 + 10 * round_,
            [Run("A.Main;A.Work", pid), Run(f"A.Main;A.R{round_};A.P{pid}")],
            pid=pid,
        )
        for pid in range(1, processes + 1)
    ]


def assert_unavailable(answer):
    assert answer.status == 503 and int(answer.headers["Retry-After"]) > 0, answer.body


def wait_for_replicas(shard, database):
    def counts(node):
        return [node.sql(f"SELECT count() FROM {database}.{table} FINAL") for table in TABLES]

    wait_until(lambda: all(counts(node) == counts(shard[0]) for node in shard[1:]), "the replicas", step=0.1)


def test_both_stores_give_the_same_answers(serve, clickhouse, hotprobe):
    servers = [serve(), serve("--store", clickhouse.url())]
    dice = random.Random(2)
    for pid in range(1, 5):
        chunks = []
        for start in range(NOW - 2 * DAY, NOW, DAY // 3):
            # Around the depths at which a stack is cut into rows.
            depths = [dice.choice([1, 5, 63, 64, 65, 128, 129, 700]) for _ in range(6)]
            stacks = [
                ";".join(
                    f"A.F{dice.randrange(3) if level % 40 == 0 else level % 9}" for level in range(depth)
                )
                for depth in depths
            ]
            runs = [
                Run(stack, dice.randint(1, 9), dice.choice(["cpu", "wall", "alloc"]), dice.choice("xy"))
                for stack in stacks
            ]
            chunks.append(Chunk(start + pid, runs, pid=pid, lost=pid))
        for server in servers:
            server.upload(encode(*chunks), version=pid % 2)
    questions = [
        ("services", {}),
        ("processes", {}),
        ("chart", {}),
        ("diff", dict(version=1, base_label="version=0")),
    ]
    questions += [
        ("profile", dict(format=format_, detail=detail, **more))
        for format_ in ("json", "folded")
        for detail in ("totals", "timeline")
        for more in ({}, dict(event="wall", version=1, from_=NOW - DAY))
    ]
    for route, parameters in questions:
        service = {} if route == "services" else {"service": "shop"}
        embedded, ours = (server.get(route, **service, **parameters).body for server in servers)
        # The order of folded lines follows that in which a store numbers its stacks.
        assert sorted(ours.splitlines()) == sorted(embedded.splitlines()), (route, parameters)
    for view in ("threads", "lifecycle", "stacks"):
        query = ("--service", "shop", "--view", view, "--json")
        embedded, ours = (hotprobe("report", "--server", server.url, *query).json for server in servers)
        assert ours == embedded and ours["rows"], view


def test_the_tables_of_the_first_release_open_whole(serve, clickhouse):
    """The fixture is what 0.1.0 has stored of version-1.hotprobe, for the pods a and b."""
    node = clickhouse.nodes[0]
    node.sql("CREATE DATABASE released")
    for name, table in json.loads((FIXTURES / "clickhouse-version-1.json").read_text()).items():
        node.sql(table["create"])
        node.sql(f"INSERT INTO released.{name} FORMAT RowBinary\n", base64.b64decode(table["row_binary"]))
    upgraded, fresh = serve("--store", clickhouse.url("released")), serve()

    def compare():
        for detail in ("totals", "timeline"):
            for event in ("cpu", "wall"):
                assert (
                    upgraded.folded(detail=detail, event=event)
                    == fresh.folded(detail=detail, event=event)
                    != {}
                )
        assert upgraded.get("chart", service="shop").json == fresh.get("chart", service="shop").json

    recording = (FIXTURES / "version-1.hotprobe").read_bytes()
    for pod in "ab":
        fresh.upload(recording, pod=pod)
    compare()
    for server in (upgraded, fresh):
        server.upload(recording, pod="c")
        assert server.ask("DELETE", "recordings", service="shop", pod="a").json["profiles"] > 0
    compare()


def test_copies_that_a_race_leaves_count_once(serve, clickhouse):
    server = serve("--store", clickhouse.url("raced"))
    chunks = chunks_of(0)
    server.upload(encode(*chunks))
    before = server.get("chart", service="shop").json
    (node,) = clickhouse.nodes
    node.sql("SYSTEM STOP MERGES")
    try:
        for table in TABLES:
            node.sql(f"INSERT INTO raced.{table} SELECT * FROM raced.{table}")
        assert node.sql("SELECT count() FROM raced.profiles_v1") == str(2 * len(chunks))
        assert server.folded() == server.folded(detail="timeline") == folded(chunks)
        assert server.get("chart", service="shop").json == before
    finally:
        node.sql("SYSTEM START MERGES")


def test_an_upload_that_fails_halfway_leaves_nothing_and_can_come_again(serve, clickhouse):
    server = serve("--store", clickhouse.url("halfway"))
    (node,) = clickhouse.nodes
    chunks = chunks_of(0)
    node.sql("RENAME TABLE halfway.series_v1 TO halfway.aside")
    node.sql("CREATE TABLE halfway.series_v1 AS halfway.aside ENGINE = Merge('halfway', '^aside$')")
    assert_unavailable(server.upload(encode(*chunks), status=None))
    assert node.sql("SELECT count() > 0 FROM halfway.stacks_v1") == "1"
    assert server.folded() == {}
    node.sql("DROP TABLE halfway.series_v1")
    node.sql("RENAME TABLE halfway.aside TO halfway.series_v1")
    assert server.upload(encode(*chunks)).json["profiles"] == len(chunks)
    assert server.folded() == folded(chunks)


@pytest.mark.parametrize("limit", [("--retention", "3d"), ("--max-size", "100KB")])
def test_retention_frees_old_days_with_their_dictionaries(serve, clickhouse, limit):
    database = f"kept_{limit[1]}"
    server = serve("--store", clickhouse.url(database))
    old = Chunk(NOW - 6 * DAY, [Run(f"A.Main;A.Old{i}") for i in range(10_000)])
    new = Chunk(NOW, [Run("A.Main;A.New")])
    server.upload(encode(old, new))
    server.stop()
    server = serve("--store", clickhouse.url(database), *limit)

    def days():
        return clickhouse.nodes[0].sql(
            f"SELECT DISTINCT partition FROM system.parts WHERE database = '{database}' AND active"
        )

    wait_until(lambda: days() == str(NOW // DAY), "the old day to go", step=0.1)
    assert server.folded() == folded([new])
    assert server.metrics()[f'hotprobe_server_dropped_profiles_total{{reason="{limit[0][2:]}"}}'] == 1


def test_a_flood_of_names_costs_no_other_service_its_days(serve, clickhouse):
    store = ("--store", clickhouse.url("flooded"))
    server = serve(*store)
    quiet = [Chunk(NOW - days * DAY, [Run("A.Main;A.Work", days)]) for days in (9, 6)]
    new = Chunk(NOW, [Run("A.Main;A.New")])
    server.upload(encode(*quiet), "quiet")
    server.upload(
        encode(Chunk(NOW - 6 * DAY, [Run(f"A.Main;A.Old{i}") for i in range(10_000)]), new), "noisy"
    )
    server.stop()
    server = serve(*store, "--max-size", "100KB")

    def texts():
        return int(clickhouse.nodes[0].sql("SELECT count() FROM flooded.texts_v1"))

    wait_until(lambda: texts() < 100 and server.folded("noisy") == folded([new]), "the flood to go", step=0.1)
    assert server.folded("quiet") == folded(quiet)
    server.stop()
    assert "1 of 'noisy'" in server.stderr.text(5)


def test_retention_gets_past_a_day_that_is_too_large_to_drop(serve, cleanup):
    node = Node(cleanup)
    node.cluster_settings = "<max_partition_size_to_drop>20000</max_partition_size_to_drop>"
    node.start()
    node.wait()
    store = ("--store", f"clickhouse://127.0.0.1:{node.port}/large?batch=5ms")
    server = serve(*store)
    large = Chunk(NOW - 9 * DAY, [Run(f"A.Main;A.Old{i}") for i in range(10_000)])
    server.upload(encode(large, Chunk(NOW - 6 * DAY, [Run("A.Small")]), Chunk(NOW, [Run("A.New")])))
    server.stop()
    server = serve(*store, "--retention", "3d")

    def days():
        return {node.sql(f"SELECT DISTINCT day FROM large.{table}") for table in TABLES}

    wait_until(lambda: days() == {str(NOW // DAY)}, "both old days to go", step=0.1)
    assert server.metrics()['hotprobe_server_dropped_profiles_total{reason="retention"}'] == 2


def test_a_wrong_address_is_refused_and_its_password_never_shown(serve, clickhouse, hotprobe):
    def with_password(password):
        return clickhouse.url().replace("://", f"://{USER}:{urllib.parse.quote(password, safe='')}@")

    assert (
        serve(env={"HOTPROBE_STORE": with_password(PASSWORD)}).upload(encode(*chunks_of(0))).json["profiles"]
    )
    for url, status, cause in [
        (with_password("guess"), 1, "Wrong password"),
        (with_password(PASSWORD) + "&cluster=other", 1, "no cluster named other"),
        (with_password("guess") + "&shards=2", 2, "the options are"),
    ]:
        refusal = hotprobe("server", "--listen", "127.0.0.1:0", "--store", url, status=status).text
        assert cause in refusal and "guess" not in refusal and "w:rd" not in refusal


def test_a_store_that_is_down_gives_503_until_it_is_back(serve, clickhouse):
    server = serve("--store", clickhouse.url())
    server.upload(encode(*chunks_of(0)))
    (node,) = clickhouse.nodes
    node.kill()
    try:
        assert_unavailable(server.upload(encode(*chunks_of(1)), status=None))
        assert_unavailable(server.get("profile", service="shop", status=None))
        assert_unavailable(server.get("/readyz", status=None))
        server.get("/healthz")
    finally:
        node.start()
        node.wait()
    server.upload(encode(*chunks_of(1)))
    assert server.folded() == folded(chunks_of(0) + chunks_of(1))


def test_two_servers_share_a_cluster_and_outlive_a_replica(serve, cleanup, hotprobe):
    cluster = cleanup.enter_context(Cluster(shards=2, replicas=2))
    too_few = f"clickhouse://127.0.0.1:{cluster.nodes[0].port}?cluster={CLUSTER}"
    assert "has 4 nodes" in hotprobe("server", "--listen", "127.0.0.1:0", "--store", too_few, status=1).stderr
    servers = [serve("--store", cluster.url("shared")) for _ in range(2)]
    sent = []

    def send_to_both(chunks):
        with ThreadPoolExecutor(8) as pool:
            for upload in [
                pool.submit(server.upload, encode(chunk)) for chunk in chunks for server in servers
            ]:
                upload.result()
        sent.extend(chunk for chunk in chunks if chunk not in sent)
        for server in servers:
            assert server.folded() == server.folded(detail="timeline") == folded(sent)
            assert server.folded(label="pid=3") == folded(chunk for chunk in sent if chunk.pid == 3)
            assert sum(
                point["profiles"] for point in server.get("chart", service="shop").json["points"]
            ) == len(sent)

    send_to_both(chunks_of(0))
    for shard in cluster.shards:
        assert shard[0].sql("SELECT count() > 0 FROM shared.profiles_v1") == "1"
        wait_for_replicas(shard, "shared")

    # The node that the servers talk to, and the other shard's first replica.
    for shard in cluster.shards:
        shard[0].kill()
    send_to_both(chunks_of(0) + chunks_of(1))

    cluster.shards[1][1].kill()
    assert_unavailable(servers[0].get("profile", service="shop", status=None))
    assert_unavailable(servers[0].upload(encode(*chunks_of(2)), status=None))
    assert_unavailable(servers[1].get("/readyz", status=None))


@pytest.mark.full
def test_a_replica_that_comes_back_catches_up_and_loses_old_days(serve, cleanup):
    cluster = cleanup.enter_context(Cluster(replicas=2))
    first, second = cluster.nodes
    server = serve("--store", cluster.url("back"))
    server.upload(encode(Chunk(NOW - 6 * DAY, [Run("A.Old")])))
    wait_for_replicas(cluster.nodes, "back")
    second.kill()
    server.upload(encode(*chunks_of(0)))
    server.stop()
    server = serve("--store", cluster.url("back"), "--retention", "3d")
    old_rows = f"SELECT count() FROM back.texts_v1 WHERE day < {NOW // DAY - 3}"
    wait_until(lambda: first.sql(old_rows) == "0", "the old day to go", 180, 0.2)
    second.start()
    second.wait()
    wait_until(lambda: second.sql(old_rows) == "0", "the replica to follow", 180, 0.2)
    wait_for_replicas(cluster.nodes, "back")
    first.kill()
    assert server.folded() == folded(chunks_of(0))


@pytest.mark.full
def test_with_a_quorum_an_acknowledged_upload_outlives_its_replica(serve, cleanup):
    cluster = cleanup.enter_context(Cluster(replicas=2))
    server = serve("--store", cluster.url() + "&quorum=2")
    server.upload(encode(*chunks_of(0)))
    cluster.nodes[0].kill()
    assert server.folded() == folded(chunks_of(0))
    # Also the second time, when the replica that is left may hold the rows of the first.
    for _ in range(2):
        assert_unavailable(server.upload(encode(*chunks_of(1)), status=None))


@pytest.mark.full
def test_without_zookeeper_uploads_are_refused(serve, cleanup):
    cluster = cleanup.enter_context(Cluster(replicas=2))
    server = serve("--store", cluster.url())
    server.upload(encode(*chunks_of(0)))
    cluster.zookeeper.close()
    assert_unavailable(server.upload(encode(*chunks_of(1)), status=None))
    assert server.folded() == folded(chunks_of(0))
