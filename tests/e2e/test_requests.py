"""`record -e requests`: each request with its status, queries and calls, on a real PostgreSQL."""

import pytest
from rig import tools
from rig.child import Child, wait_until
from rig.profile import Capture
from rig.service import Postgres, get, send

PATHS = [
    "/postgres/5",
    "/ef/postgres",
    "/ef/sqlite",
    "/sqlserver",
    "/call",
    "/fail",
    "/wait/300",
    "/orders/12",
    "/missing/34",
]
EVENTS = ("-e", "cpu,wall,requests", "--max-overhead", "50")
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


def start_recording(hotprobe, service, *options):
    return Capture(hotprobe, service.pid, *EVENTS, *options)


@pytest.mark.parametrize(
    "words", [[], pytest.param(["no-logs"], marks=pytest.mark.full)], ids=["logs", "no-logs"]
)
def test_requests_have_their_queries(hotprobe, workload, postgres, cleanup, readable_runtime, words):
    service = workload(*words, app="service", runtime=readable_runtime, env=postgres.env)
    answers = [get(service, path) for path in PATHS]
    running = start_recording(hotprobe, service)
    cleanup.enter_context(send(service, "/hang/1"))
    for _ in range(3):
        assert [get(service, path) == answer for path, answer in zip(PATHS, answers) if path != "/call"] == [
            True
        ] * 8
        get(service, "/call")
    profile = running.stop()
    service.assert_as_it_was()

    queries = {(row["name"], row["caller"]): row for row in profile.report("queries")["rows"]}
    assert queries["select ? as price", "GET /postgres/{lines}"]["count"] == 15
    assert queries["select ? as price", "GET /postgres/{lines}"]["per_request"] == 5
    assert queries["select pg_sleep(?), ?", "GET /postgres/{lines}"]["time_ns"] >= 3 * 20e6
    assert queries["select name from users where id = ?", "GET /sqlserver"]["count"] == 3
    assert queries["HTTP 127.0.0.1/echo/{id}", "GET /call"]["count"] == 3
    for endpoint in ("GET /ef/postgres", "GET /ef/sqlite"):
        assert [row["count"] for (_, caller), row in queries.items() if caller == endpoint] == [3]

    endpoints = profile.rows("endpoints")
    assert endpoints["GET /orders/{id:int}"]["requests"] == endpoints["GET /missing/{id}"]["requests"] == 3
    assert 290e6 < endpoints["GET /wait/{ms}"]["p95_ns"] <= endpoints["GET /wait/{ms}"]["longest_ns"]
    requests = profile.rows("requests")
    assert [requests[f"GET {path}"]["status"] for path in ("/fail", "/missing/{id}", "/call")] == [
        500,
        404,
        200,
    ]
    assert not requests["GET /hang/{id}"]["finished"]
    one = requests["GET /postgres/{lines}"]
    assert one["queries"] == 6
    assert (
        "select ? as price"
        in hotprobe("report", profile.path, "--view", "requests", "--trace-id", one["span_id"]).stdout
    )

    hotprobe("convert", profile.path, "all.trace.json")
    everything = (hotprobe.folder / "all.trace.json").read_text()
    assert "pg_sleep" in everything and not [
        text for text in ("ann@example", "secret", "card 4111") if text in everything
    ]


@pytest.mark.parametrize("words", [[], ["no-logs"]], ids=["logs", "no-logs"])
def test_the_headers_that_it_sends_stay_as_they_were(hotprobe, workload, readable_runtime, words):
    service = workload(*words, app="service", runtime=readable_runtime)

    def sent():
        """The trace and the flags that a call passes on, in a request with and without a trace."""
        headers = [
            get(service, "/call", {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-00"}),
            get(service, "/call"),
        ]
        assert TRACE in get(service, "/redirected")
        return [(TRACE in header, len(header), header[-3:]) for header in headers]

    before = sent()
    running = start_recording(hotprobe, service)
    during = sent()
    assert running.stop().rows("endpoints")["GET /call"]["requests"] == 2
    assert before == during == sent()


def test_a_query_without_events_comes_from_samples(hotprobe, workload):
    service = workload(app="service")
    get(service, "/sqlite")
    running = Capture(hotprobe, service.pid)
    for _ in range(40):
        get(service, "/sqlite")
    row, *unrouted = running.stop().report("queries")["rows"]
    assert row["name"].endswith("where i < ?) select sum(i) from n") and row["count"] is None
    # About one sample in 500 has no route, and is listed under its method.
    assert [(each["name"], each["caller"]) for each in unrouted] in ([], [(row["name"], row["method"])])
    assert sum(each["time_ns"] for each in unrouted) < 0.1 * row["time_ns"]
    assert (row["caller"], row["method"]) == ("GET /sqlite", "Service.Queries.SumNumbers")


def test_the_work_after_an_awaited_query_is_no_part_of_it(hotprobe, workload, postgres, readable_runtime):
    service = workload(app="service", runtime=readable_runtime, env=postgres.env)
    get(service, "/postgres/then-work")
    running = Capture(hotprobe, service.pid)
    for _ in range(60):
        get(service, "/postgres/then-work")
    profile = running.stop()
    cpu_ns = profile.rows("endpoints")["GET /postgres/then-work"]["cpu_ns"]
    assert sum(row["time_ns"] for row in profile.report("queries")["rows"]) < 0.3 * cpu_ns


def test_a_request_has_the_query_of_which_only_samples_tell(hotprobe, workload):
    service = workload(app="service")
    get(service, "/sqlite/1")
    running = Capture(hotprobe, service.pid, "-e", "requests")
    get(service, "/sqlite/40")
    get(service, "/wait/100")  # a request ends after its answer
    request = running.stop().rows("requests")["GET /sqlite/{times}"]
    (query,) = {(step["name"], step["status"]) for step in request["steps"] if step["kind"] == "query"}
    assert query[0].endswith("select sum(i) from n") and query[1] == "sampled"
    assert request["query_ns"] > 0.5 * request["cpu_ns"] > 0


@pytest.mark.full
def test_trace_says_where_an_awaited_call_is_shown(hotprobe, workload, load):
    service = workload(app="service")
    load(service, 5, "GET /wait/300")
    assert "record -e requests" in hotprobe("trace", service.pid, "Service.Orders.*", "-d", "1s").stderr


@pytest.mark.full
def test_another_tool_keeps_its_filter(hotprobe, workload, cleanup):
    tools.need_root()
    service = workload(app="service")
    provider = (
        'Microsoft-Diagnostics-DiagnosticSource:0x802:4:FilterAndPayloadSpecs="Microsoft.AspNetCore/Other"'
    )
    trace = hotprobe.folder / "other.nettrace"
    other = cleanup.enter_context(
        Child(
            [
                tools.program("dotnet-trace"),
                "collect",
                "-p",
                str(service.pid),
                "--providers",
                provider,
                "-o",
                trace,
            ],
            {"TMPDIR": str(service.tmp)},
        )
    )
    wait_until(lambda: "Output File" in other.stdout.text(), "the other tool to start")
    running = start_recording(hotprobe, service)
    get(service, "/orders/1")
    get(service, "/wait/100")  # a request ends after its answer
    profile = running.stop()
    assert (
        "another tool" in profile.result.text
        and profile.rows("requests")["GET /orders/{id:int}"]["status"] is None
    )
    running = start_recording(hotprobe, service, "--force")
    get(service, "/orders/1")
    get(service, "/wait/100")  # a request ends after its answer
    profile = running.stop()
    assert (
        "filter" in profile.result.text and profile.rows("requests")["GET /orders/{id:int}"]["status"] == 200
    )


def test_a_second_recording_gets_the_filter_too(hotprobe, workload, readable_runtime):
    service = workload(app="service", runtime=readable_runtime)
    get(service, "/plain")
    hotprobe("record", service.pid, "-e", "requests", "-d", "100ms")
    running = start_recording(hotprobe, service)
    get(service, "/orders/1")
    get(service, "/wait/100")  # a request ends after its answer
    profile = running.stop()
    assert "another tool" not in profile.result.text
    assert profile.rows("requests")["GET /orders/{id:int}"]["status"] == 200


def test_messages_are_saved_only_on_request_and_large_objects_are_told_apart(hotprobe, workload):
    service = workload(app="service")
    for options, is_saved in (((), False), (("--messages",), True)):
        running = Capture(
            hotprobe, service.pid, "-e", "cpu,alloc,exception", "--max-overhead", "50", *options
        )
        get(service, "/fail")
        get(service, "/large")
        profile = running.stop()
        assert ("card 4111" in hotprobe("report", profile.path, "-e", "exception").stdout) == is_saved
    row = profile.rows("methods", "-e", "alloc")["System.Byte[]"]
    assert row["large_bytes"] >= 10 << 20
    for event, text in (("exception", "card 4111"), ("alloc", "new byte[1 << 20]")):
        lines = {
            (row.get("file", "").rpartition("/")[2], row.get("line"))
            for row in profile.report("methods", "--lines", "-e", event)["rows"]
        }
        assert ("Routes.cs", tools.line_with("service/Routes.cs", text)) in lines
