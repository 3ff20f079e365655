"""PHP with no extension: the framework's route, what a worker asks of others, and its memory."""

import socket
import threading

import pytest
from rig import php, php_apps, tools
from rig.child import Child, wait_until
from rig.php_extension import built
from rig.profile import Capture
from rig.service import Postgres

ROUTES = {
    "work_for_search": ("/users/search", "GET /users/search"),
    "work_for_user": ("/users/ann%20lee", "GET /users/{name}"),
    "work_for_file": ("/files/2026/taxes.pdf", "GET /files/{year}/{name}.pdf"),
}
FULL = pytest.mark.full
VERSIONS = [*php.QUICK_VERSIONS, *(pytest.param(version, marks=FULL) for version in php.FULL_VERSIONS)]


def threads_of(hotprobe, pid):
    return [thread for group in hotprobe("dump", pid, "--json").json["groups"] for thread in group["threads"]]


@pytest.mark.parametrize(
    "version, opcache",
    [
        (php.DEBIAN, True),
        pytest.param(php.DEBIAN, False, marks=FULL),
        *(pytest.param(version, True, marks=FULL) for version in php.OTHER_FPMS),
    ],
)
@pytest.mark.parametrize("site", ["laravel", "symfony"])
def test_samples_have_the_framework_s_route(hotprobe, cleanup, site, version, opcache):
    fpm = cleanup.enter_context(
        php.Fpm(site, opcache=opcache, ini={"extension": "mbstring ctype"}, version=version)
    )
    running = Capture(hotprobe, fpm.pid, "--rate", "999")
    for _ in range(150):
        for path, _ in ROUTES.values():
            fpm.get(path)
    profile = running.stop()
    for function, (_, endpoint) in ROUTES.items():
        chosen = profile.stacks("cpu", "--endpoint", endpoint)
        assert chosen.through(function).total >= 0.99 * profile.cpu.through(function).total > 0
        assert chosen.names & set(ROUTES) == {function} and "work_for_all" in chosen.names

    cleanup.enter_context(fpm.begin("/hang/ann"))
    wait_until(
        lambda: "/hang/{name}" in [each["route"] for each in threads_of(hotprobe, fpm.pid)], "its route"
    )


@pytest.fixture
def server_for(cleanup):
    """Starts what a kind of call needs, and returns its address. The web server never ends its answer."""

    def begin_answer(listener):
        cleanup.enter_context(listener.accept()[0]).sendall(b"HTTP/1.0 200 OK\r\n\r\nhttp://hunter2/")

    def start(kind):
        path = tools.scratch(0o777) / "socket"
        if kind.startswith(("pdo", "pgsql")):
            return cleanup.enter_context(Postgres()).folder
        if kind == "redis":
            # Debian has the server as this program, which goes by its name.
            (path.parent / "redis-server").symlink_to(tools.program("redis-check-rdb"))
            words = [path.parent / "redis-server", "--port", "0", "--unixsocket", path]
        elif kind.startswith("mysqli"):
            return cleanup.enter_context(php_apps.MariaDb()).socket
        else:
            listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
            if kind == "body":
                threading.Thread(target=begin_answer, args=[listener], daemon=True).start()
            return f"127.0.0.1:{listener.getsockname()[1]}"
        cleanup.enter_context(Child(words, cwd=path.parent))
        return wait_until(lambda: path.exists() and path, "the server")

    return start


SQLITE = "with recursive n(i) as (select ? union all select i + ? from n where i < ?) select sum(i), ? from n"


@pytest.mark.parametrize(
    "kind, version, extensions, query",
    [
        *(("sqlite", version, "", SQLITE) for version in ("7.4", "8.5")),
        *(pytest.param("sqlite", version, "", SQLITE, marks=FULL) for version in ("7.3", "8.0", "8.1")),
        ("pdo", "8.5", "", "select pg_sleep(?), ?"),
        pytest.param("pgsql", "8.5", "", "select pg_sleep($1)", marks=FULL),
        ("stream", "7.4", "", "HTTP 127.0.0.1/orders/{id}"),
        ("curl", "8.5", "", "HTTP 127.0.0.1/orders/{id}"),
        pytest.param("guzzle", php.DEBIAN, "curl", "POST 127.0.0.1/orders/{id}", marks=FULL),
        pytest.param("mysqli", php.DEBIAN, "mysqlnd mysqli", "select sleep(?) where ? <> ?", marks=FULL),
        pytest.param("pgsql-prepared", "8.5", "", "select pg_sleep($1)", marks=FULL),
        pytest.param("mysqli-prepared", php.DEBIAN, "mysqlnd mysqli", "select sleep(?)", marks=FULL),
        pytest.param("mysqli-doctrine", php.DEBIAN, "mysqlnd mysqli", "select sleep(?), ?", marks=FULL),
        pytest.param("pgsql-doctrine", php.DEBIAN, "pgsql", "select pg_sleep(?), ?", marks=FULL),
        *(
            pytest.param("body", version, "", "HTTP 127.0.0.1/orders/{id}", marks=FULL)
            for version in ("7.4", "8.1", "8.5")
        ),
        pytest.param(
            "symfony", php.DEBIAN, "curl", "HTTP 127.0.0.1/orders/{id} + 127.0.0.1/stock", marks=FULL
        ),
        pytest.param("redis", php.DEBIAN, "igbinary redis", "Redis blpop", marks=FULL),
    ],
)
def test_a_call_has_what_it_asks_for_and_no_value(
    hotprobe, cleanup, server_for, kind, version, extensions, query
):
    script = cleanup.enter_context(
        php.Script("queries.php", kind, server_for(kind), version=version, ini={"extension": extensions})
    )
    wait_until(lambda: threads_of(hotprobe, script.pid)[0]["query"] == query, "the call")
    hotprobe("record", script.pid, "-d", "600ms", "-o", "calls.hotprobe")
    (row,) = hotprobe("report", "calls.hotprobe", "--view", "queries", "--json").json["rows"]
    assert (row["name"], row["caller"], row["count"]) == (query, "ask", None) and row["time_ns"] > 200e6
    assert query in hotprobe("trace", script.pid, "-d", "300ms").stdout


@pytest.mark.parametrize(
    "kind, version, query",
    [
        ("sqlite", "7.4", SQLITE),
        pytest.param("pdo", "8.5", "select pg_sleep(?), ?", marks=FULL),
        pytest.param("pgsql-prepared", "8.5", "select pg_sleep($1)", marks=FULL),
        pytest.param("impatient", "8.5", "HTTP 127.0.0.1/orders/{id}", marks=FULL),
    ],
)
def test_the_extension_counts_each_query(hotprobe, cleanup, server_for, kind, version, query):
    ini = {"extension": built(version)}
    script = cleanup.enter_context(
        php.Script("queries.php", kind, server_for(kind), version=version, ini=ini)
    )
    calls = ("PDO*::execute", "PDO::query", "curl_exec", "pg_execute")
    hotprobe("trace", script.pid, *calls, "-n", 2, "-o", "calls.hotprobe")
    (row,) = hotprobe("report", "calls.hotprobe", "--view", "queries", "--json").json["rows"]
    assert (row["name"], row["count"]) == (query, 2)


@pytest.mark.parametrize("version", VERSIONS)
def test_dump_has_the_memory_that_php_tells(hotprobe, cleanup, version):
    script = cleanup.enter_context(
        php.Script("memory_usage.php", version=version, ini={"memory_limit": "77M"}, ready=False)
    )
    usage, peak = map(int, script.stdout.next().split())
    (thread,) = threads_of(hotprobe, script.pid)
    assert thread["memory_bytes"] == pytest.approx(usage, abs=1024) and thread["peak_memory_bytes"] == peak
    assert thread["memory_limit_bytes"] == 77 << 20
    assert "of 77.0 MiB" in hotprobe("dump", script.pid).stdout


@FULL
@pytest.mark.parametrize("opcache", [False, True])
def test_a_prepared_statement_has_its_text_where_that_is_certain(hotprobe, cleanup, server_for, opcache):
    meant = "select sleep(?) as meant"
    ini = {"extension": f"mysqlnd mysqli {built()}"}
    socket = server_for("mysqli")
    ways = {
        "assigned": meant,
        "reused": meant,
        "cached": meant,
        "branched": "EXECUTE",
        "overwritten": "EXECUTE",
        "replaced": "EXECUTE",
        "wrapped": "EXECUTE",
        "included": "EXECUTE",
    }
    for way, query in ways.items():
        with php.Script("prepared.php", way, socket, opcache=opcache, ini=ini) as script:
            for command in ("record", "trace"):
                hotprobe(command, script.pid, "-d", "700ms", "-o", "a.hotprobe")
                rows = hotprobe("report", "a.hotprobe", "--view", "queries", "--json").json["rows"]
                assert rows[0]["name"] == query, (way, command)
