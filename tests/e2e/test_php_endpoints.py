"""PHP with no extension: each request and its length, the locks that it waits for, and a full pool."""

import secrets
import tempfile
import time
import urllib.error
from pathlib import Path

import pytest
from rig import php, php_apps, tools
from rig.child import wait_until
from rig.php_extension import loaded, start_tracing
from rig.profile import Capture

FULL = pytest.mark.full
on_each_fpm = pytest.mark.parametrize(
    "version", [php.DEBIAN, *(pytest.param(version, marks=FULL) for version in php.OTHER_FPMS)]
)


@pytest.fixture
def desk(cleanup):
    def start(workers=2, version=php.DEBIAN, **ini):
        return cleanup.enter_context(php.Fpm("desk", workers, ini=ini, version=version))

    return start


def threads_in(dump):
    return [thread for group in dump["groups"] for thread in group["threads"]]


def dump_when(hotprobe, pid, holds):
    return wait_until(lambda: holds(dump := hotprobe("dump", pid, "--json").json) and dump, "the requests")


@on_each_fpm
def test_requests_are_counted_and_one_slow_among_many_stands_out(hotprobe, desk, version):
    fpm = desk(version=version)
    fpm.get("/orders/1")
    running = Capture(hotprobe, fpm.pid, "--route", "/blog/{slug}")
    for number in range(200):
        fpm.get(f"/orders/{number}" + "?slow" * (number == 77))
    for slug in ("spring", "summer") * 10:
        fpm.get(f"/blog/{slug}")
    with pytest.raises(urllib.error.HTTPError):
        fpm.get("/missing")
    dump_when(hotprobe, fpm.pid, lambda dump: all(group["idle"] for group in dump["groups"]))
    profile = running.stop()

    endpoints = profile.rows("endpoints")
    assert sum(row["requests"] or 0 for row in endpoints.values()) == 221
    unseen = endpoints.get("* /{unseen}", {"requests": 0})["requests"]
    orders, blog = endpoints["GET /orders/{id}"], endpoints["GET /blog/{slug}"]
    assert 200 - unseen <= orders["requests"] <= 200 and 20 - unseen <= blog["requests"] <= 20 and unseen < 50
    assert (
        3e6 < orders["mean_ns"]
        and orders["p95_ns"] < 400e6 <= orders["longest_ns"]
        and blog["mean_ns"] > 20e6
    )
    assert profile.rows("requests")["GET /missing"]["status"] == 404

    slowest = profile.report("requests")["rows"][0]
    assert slowest["duration_ns"] == orders["longest_ns"] and slowest["cpu_ns"] > 0
    assert {step["name"] for step in slowest["steps"]} >= {"work_slowly"}
    slow = profile.stacks("wall", "--slower-than", "350ms")
    assert "work_slowly" in slow.names and "work_quickly" not in slow.names
    assert "the longest took" in hotprobe("report", profile.path, "--slower-than", "5m", status=1).stderr


@FULL
def test_record_keeps_only_slow_requests_and_a_stay_ends_with_its_request(hotprobe, desk):
    fpm = desk(workers=1)
    slow, every = Capture(hotprobe, fpm.pid, "--slower-than", "350ms"), Capture(hotprobe, fpm.pid)
    for path in ["/blog/a"] * 20 + ["/orders/1?slow"] * 5:
        fpm.get(path)
    assert set(slow.stop().rows("endpoints")) == {"GET /orders/{id}"}
    profile = every.stop()
    longest_request_ns = profile.report("requests")["rows"][0]["duration_ns"]
    assert 0 < max(row["longest_ns"] for row in profile.report("stacks")["rows"]) < longest_request_ns + 400e6


@pytest.mark.parametrize("kind", ["session", pytest.param("file", marks=FULL)])
def test_a_waiter_names_who_holds_its_lock(hotprobe, cleanup, desk, kind):
    fpm, session = desk(workers=3), secrets.token_hex(13)
    cleanup.callback((Path(tempfile.gettempdir()) / f"sess_{session}").unlink, missing_ok=True)
    cleanup.enter_context(fpm.begin(f"/{kind}/report", cookie=f"PHPSESSID={session}"))
    dump = dump_when(
        hotprobe,
        fpm.pid,
        lambda dump: [frame["name"] for frame in dump["groups"][0]["frames"]][-1:] == ["sleep"],
    )
    holder = threads_in(dump)[0]["pid"]
    cleanup.enter_context(fpm.begin(f"/{kind}/cart", cookie=f"PHPSESSID={session}"))
    dump = dump_when(hotprobe, fpm.pid, lambda dump: any(each["query"] for each in threads_in(dump)))
    (waiter,) = (each for each in threads_in(dump) if each["query"])
    assert (waiter["query"], waiter["lock_holder"]) == (f"{kind} lock", holder)
    assert f"held by pid {holder} in GET /{kind}/report" in hotprobe("dump", fpm.pid).stdout

    summary = hotprobe("record", fpm.pid, "-d", "700ms", "-o", "locks.hotprobe").stdout
    traced = hotprobe("trace", fpm.pid, "-d", "300ms").stdout
    for text in (summary, traced):
        assert (
            f"{kind} lock" in text and f"GET /{kind}/report in pid {holder}" in text and session not in text
        )


@FULL
def test_a_lock_that_changes_hands_gets_its_new_holder(hotprobe, cleanup):
    script = cleanup.enter_context(php.Script("handover.php"))
    running = Capture(hotprobe, script.pid)
    time.sleep(0.4)
    script.send("")
    time.sleep(0.8)
    locks = str(running.stop().report("locks"))
    assert "first (handover.php" in locks and "later (handover.php" in locks


def test_the_extension_names_who_holds_a_lock(hotprobe, cleanup, desk):
    fpm = desk(**loaded())
    run = start_tracing(hotprobe, fpm.pid, "flock", "sleep")
    for path, call in (("/file/report", "> sleep"), ("/file/cart", "> flock")):
        cleanup.enter_context(fpm.begin(path))
        wait_until(lambda: call in run.stdout.next(), call)
    assert "held by GET /file/report in pid" in run.interrupt().stdout


@on_each_fpm
def test_record_top_and_dump_find_the_same_full_pool(hotprobe, cleanup, desk, version):
    fpm = desk(workers=3, version=version)
    for _ in range(8):
        cleanup.enter_context(fpm.begin("/hang"))
    (finding,) = dump_when(hotprobe, fpm.pid, lambda dump: "holds 5" in str(dump["findings"]))["findings"]
    assert finding["title"].startswith("Pool www is saturated: 3 of 3 workers in sleep from index.php:")
    assert "pm.max_children is 3" in finding["evidence"][0]
    (recorded,) = hotprobe("record", fpm.pid, "-d", "1s", "--json").json["findings"]
    assert recorded["title"] == finding["title"] and recorded["evidence"][:2] == finding["evidence"]
    screen = hotprobe("top", fpm.pid, "-d", "1500ms").stdout
    assert finding["title"] in screen and "Memory of the largest worker" in screen


@FULL
def test_when_requests_mostly_wait_the_summary_leads_with_wall_time(hotprobe, cleanup, desk):
    fpm = desk(workers=4)
    running = Capture(hotprobe, fpm.pid)
    for _ in range(2):
        cleanup.enter_context(fpm.begin("/hang"))
    fpm.get("/orders/1?slow")
    profile = running.stop()
    assert 0 < profile.result.stdout.index("wall:") < profile.result.stdout.index("cpu:")
    assert "saturated" not in profile.result.stdout


@FULL
@on_each_fpm
def test_one_slow_query_is_told_from_many_fast_ones(hotprobe, version):
    with php_apps.laravel(version=version) as shop:
        running = Capture(hotprobe, shop.pid, "--wall-rate", 100)
        for _ in range(3):
            shop.get("/report/daily")
            shop.get("/cart/2000")
        rows = {row["caller"]: row for row in running.stop().report("queries")["rows"]}
    slow, many = rows["GET /report/{name}"], rows["GET /cart/{count}"]
    assert (
        slow["name"] == "select pg_sleep(?)"
        and 3 <= slow["estimated_count"] < 30
        and slow["longest_ns"] > 250e6
    )
    assert many["name"].startswith('select * from "products" where') and many["estimated_count"] > 600
    assert many["place"] == f"index.php:{tools.line_with('php/laravel_shop/index.php', 'a query for each')}"


WORDPRESS = {
    ("/2026/01/first/", None): "GET /{year}/{monthnum}/{name}/",
    ("/about/", None): "GET /{pagename}/",
    ("/?s=needle", None): "GET /?s",
    ("/wp-json/wp/v2/posts/1", None): "GET /wp-json/wp/v2/posts/{id}",
    ("/wp-admin/admin-ajax.php", "action=heartbeat"): "POST /wp-admin/admin-ajax.php?action=heartbeat",
}
MEDIAWIKI = {
    ("/wiki/Main_Page", None): "GET /index.php?action=view",
    ("/index.php?title=Main_Page&action=history", None): "GET /index.php?action=history",
    ("/wiki/Special:RecentChanges", None): "GET /index.php?title=Special:RecentChanges",
    ("/api.php?action=query&meta=siteinfo&format=json", None): "GET /api.php?action=query",
}


@FULL
@pytest.mark.parametrize(
    "application, routes", [(php_apps.wordpress, WORDPRESS), (php_apps.mediawiki, MEDIAWIKI)]
)
@on_each_fpm
def test_a_cms_has_its_rules_and_actions_as_endpoints(hotprobe, application, routes, version):
    with application(version) as site:
        for request in routes:
            site.get(*request)
        running = Capture(hotprobe, site.pid, "--rate", 499, "--wall-rate", 100)
        for request in [*routes] * 20:
            site.get(*request)
        profile = running.stop()
    rows = profile.rows("endpoints")
    assert sum(rows[name]["cpu_ns"] for name in routes.values()) > 0.97 * sum(
        row["cpu_ns"] for row in rows.values()
    )
    assert all(15 <= rows[name]["requests"] <= 20 for name in routes.values())
    assert any(row["name"].startswith("SELECT") for row in profile.report("queries")["rows"])
