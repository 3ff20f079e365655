"""What leads from a fleet to one request, and what takes data or sessions away; on every store."""

import time

import pytest
from rig.child import wait_until
from rig.recording import PERIOD, SECOND, Chunk, Run, encode, folded

DAY = 86_400
T0 = (int(time.time()) // DAY - 5) * DAY
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
READER = {"Authorization": "Bearer reader"}


@pytest.fixture
def server(serve, store_flags):
    return serve(*store_flags, env={"HOTPROBE_TOKEN": "both", "HOTPROBE_READ_TOKEN": "reader"})


def steady(start, cores, chunks=6, seconds=10, **more):
    samples = round(cores * seconds * SECOND / PERIOD)
    return [
        Chunk(start + seconds * i, [Run("A.Main;A.Work", samples, **more)], seconds) for i in range(chunks)
    ]


def test_a_trace_id_of_any_system_finds_its_samples(server):
    # Its halves are swapped, so a store has the same key for it.
    twin = TRACE[:16] + TRACE[24:] + TRACE[16:24]
    server.upload(encode(*steady(T0, 0.1, trace=twin)))
    server.upload(encode(Chunk(T0 + 70, [Run("A.Pay", 3, trace=TRACE), Run("A.List", 9, trace=twin)])))
    server.upload(encode(Chunk(T0 + 71, [Run("B.Charge", 2, trace=TRACE)])), "bank")
    places = [
        {"service": "bank", "from": T0 + 71, "to": T0 + 72},
        {"service": "shop", "from": T0 + 70, "to": T0 + 71},
    ]
    for spelling in (TRACE.upper(), TRACE[16:], f"00-{TRACE}-00f067aa0ba902b7-01", int(TRACE[16:], 16)):
        assert server.get("traces", trace_id=spelling).json["places"] == places
    assert server.folded(trace_id=TRACE) == {"A.Pay": 3 * PERIOD // 1000}
    assert server.get("traces", trace_id="1" * 32).json["places"] == []
    server.get("profile", service="shop", trace_id="1" * 32, status=404)
    assert "not a trace id" in server.get("traces", trace_id="my request", status=400).json["error"]


def test_profiles_and_services_are_deleted(server):
    chunks = steady(T0, 0.2, trace=TRACE)
    for service, pod in (("shop", "a"), ("shop", "b"), ("blog", "a")):
        server.upload(encode(*chunks), service, pod=pod)
    server.ask("DELETE", "recordings", headers=READER, service="shop", status=403)
    server.ask("DELETE", "recordings", status=400)
    server.ask("DELETE", "recordings", service="shop", from_="", to="", status=400)

    assert server.ask("DELETE", "recordings", service="shop", pod="a", from_=T0 + 40).json == {"profiles": 2}
    assert server.folded() == folded(chunks[:4] + chunks)
    assert [each["last"] for each in server.get("processes", service="shop").json["processes"]] == [
        T0 + 50,
        T0 + 30,
    ]

    assert server.ask("DELETE", "recordings", service="shop").json == {"profiles": 10}
    assert [each["name"] for each in server.get("services").json["services"]] == ["blog"]
    assert [each["service"] for each in server.get("traces", trace_id=TRACE).json["places"]] == ["blog"]
    assert server.upload(encode(*chunks), pod="a").json["profiles"] == 6 and server.folded() == folded(chunks)


def test_a_sign_out_outlives_the_server(serve, store_flags, server):
    def sign_in():
        return {"Cookie": server.ask("POST", "session").headers["Set-Cookie"].partition(";")[0]}

    left, kept = sign_in(), sign_in()
    assert "Max-Age=0" in server.ask("DELETE", "session", headers=left).headers["Set-Cookie"]
    server.get("services", headers=left, status=401)
    server.stop()
    server = serve(*store_flags, env={"HOTPROBE_TOKEN": "both"})
    assert not server.get("session", headers=left).json["read"]
    server.upload(encode(*steady(T0, 0.1)), headers=left, status=401)
    server.get("services", headers=kept)


@pytest.mark.parametrize("seconds", [45, 60])
def test_long_profiles_are_spread_over_the_chart(server, seconds):
    server.upload(encode(*steady(T0 + 3, 0.5, seconds=seconds)))
    chart = server.get("chart", service="shop", from_=T0 + 20, to=T0 + 260, step=10, place="spread").json
    assert [point["cpu"] / 10 / SECOND for point in chart["points"]] == pytest.approx([0.5] * 24)
    within = server.get("chart", service="shop", from_=T0 + 10, to=T0 + 40, step=10, place="spread").json
    assert [point["cpu"] / 10 / SECOND for point in within["points"]] == pytest.approx([0.5] * 3)


def test_a_chart_has_its_heaviest_parts(server):
    for pod in range(8):
        labels = {"method": "GET", "path": "/old" if pod == 0 else "/new"}
        server.upload(
            encode(*steady(T0 + 20 * pod, 0.9 if pod == 0 else pod / 100, 2, labels=labels)), pod=pod
        )

    def parts(by):
        chart = server.get("chart", service="shop", step=10, by=by).json
        return {
            part["value"]: sum(point["weight"] for point in part["points"]) / SECOND
            for part in chart["parts"]
        }

    assert [*parts("pod")] == ["0", "7", "6", "5", "4"]
    assert parts("endpoint") == pytest.approx({"GET /old": 18, "GET /new": 5.6})
    assert server.folded(endpoint="/old") == {"A.Main;A.Work": 18_000_000}


def test_services_are_ranked_with_their_growth(server):
    server.upload(encode(*steady(T0 - 3 * 3600, 0.2)), version="1.9")
    for pod in "ab":
        server.upload(encode(*steady(T0, 0.3)), version="1.10", pod=pod)
    server.upload(encode(*steady(T0 - DAY, 0.1)), "blog", pod="yesterday")
    server.upload(encode(*steady(T0 + 3000, 0.9)), "blog")
    blog, shop = server.get("ranking", from_=T0, to=T0 + 3600).json["services"]
    assert blog == {"name": "blog", "cores": pytest.approx(0.9), "version": "", "former_version": ""}
    assert (shop["former_version"], shop["version"]) == ("1.9", "1.10")
    assert (shop["cores"], shop["growth"]) == pytest.approx((0.6, 0.5))


@pytest.mark.full
def test_a_day_that_was_rolled_up_follows_late_uploads_and_removals(serve, clickhouse):
    server = serve("--store", clickhouse.url("rolled"))
    chunks = steady(T0, 0.1, 20) + steady(T0 + DAY, 0.2, 20)
    server.upload(encode(*chunks))
    wait_until(
        lambda: int(clickhouse.nodes[0].sql("SELECT count() FROM rolled.rollups_v1")) == 4,
        "roll-ups",
        step=0.2,
    )
    assert server.folded() == folded(chunks) and server.folded(from_=T0 + 10) == folded(chunks[1:])
    assert server.folded(from_=T0, to=T0 + DAY + 3600) == folded(chunks)
    late = steady(T0 + 500, 0.3, 1)
    server.upload(encode(*late))
    assert server.folded() == folded(chunks + late)
    assert server.folded(from_=T0, to=T0 + 3600) == folded(chunks[:20] + late)
    server.ask("DELETE", "recordings", service="shop", from_=T0 + DAY + 100)
    assert server.folded() == folded(chunks[:30] + late)
