"""PHP from outside, on a Laravel shop: routes, statements, counts of requests, and the heap."""

import collections
import contextlib
import re
import time
from collections.abc import Iterator

from frame.results import Estimate, Options, Row
from rig import php, php_apps, procfs
from rig.child import wait_until
from rig.hotprobe import Hotprobe
from rig.load import Load
from rig.paced_load import PacedLoad
from rig.profile import Capture, Profile

ROUTES = {"/products/blue-mug": "GET /products/{slug}", "/cart/20": "GET /cart/{count}"}
OWN_FUNCTION = "list_one_by_one"  # of the second
RATE = 1000


def logged(shop: php.Fpm) -> collections.Counter[str]:
    return collections.Counter(
        ROUTES.get(path, path) for path in re.findall(r'"GET (\S+)', shop.access_log.read_text())
    )


def is_idle(hotprobe: Hotprobe, shop: php.Fpm) -> bool:
    return all(group["idle"] for group in hotprobe("dump", shop.pid, "--json").json["groups"])


def record(hotprobe: Hotprobe, shop: php.Fpm, seconds: float, saturates: bool) -> tuple[Profile, float]:
    """Also the largest error of an endpoint's count, in percent."""
    before = logged(shop)
    capture = Capture(hotprobe, shop.pid)
    with contextlib.ExitStack() as loads:
        for path in ROUTES:
            loads.enter_context(Load(shop.url + path, 2) if saturates else PacedLoad(shop.url + path, 15))
        time.sleep(seconds)
    wait_until(lambda: is_idle(hotprobe, shop), "the last requests")
    profile = capture.stop()
    rows, truth = profile.rows("endpoints"), logged(shop) - before
    return profile, max(100 * abs(rows[name]["requests"] / truth[name] - 1) for name in ROUTES.values())


def requests(hotprobe: Hotprobe, options: Options) -> Iterator[Row]:
    with php_apps.laravel(workers=4) as shop:
        for saturates, name in ((False, "30 requests a second"), (True, "saturated")):
            routed, wrong, stated, miscounted = [], [], [], []
            for _ in range(options.count(3)):
                profile, error = record(hotprobe, shop, options.length(6), saturates)
                miscounted.append(error)
                rows = profile.rows("endpoints")
                routed.append(
                    100
                    * sum(rows[each]["cpu_ns"] for each in ROUTES.values())
                    / sum(row["cpu_ns"] for row in rows.values())
                )
                elsewhere = profile.stacks("cpu", "--endpoint", "GET /products/{slug}")
                wrong.append(100 * elsewhere.share(OWN_FUNCTION))
                in_calls = profile.stacks("wall").where(
                    lambda stack: stack[-1] in ("PDOStatement::execute", "PDO::prepare")
                )
                stated.append(
                    100
                    * sum(row["time_ns"] for row in profile.report("queries")["rows"])
                    / 1000
                    / in_calls.total
                )
            yield Row(f"Laravel, {name}: samples with their route", "%", Estimate.mean(routed), at_least=99)
            yield Row("  with another's", "%", Estimate.mean(wrong), at_most=0.1)
            yield Row(
                "  time of queries, against that in their calls", "%", Estimate.mean(stated), at_least=99
            )
            yield Row("  largest error of an endpoint's count", "%", Estimate.mean(miscounted), at_most=2)


def cost_of_a_sample(hotprobe: Hotprobe, options: Options) -> Iterator[Row]:
    costs = []
    with php_apps.laravel(workers=1) as shop, Load(f"{shop.url}/cart/200", 1):
        for _ in range(options.count(4)):
            capture = Capture(hotprobe, shop.pid, "-e", "wall", "--rate", RATE)
            before = procfs.cpu_seconds(capture.run.process.pid)
            time.sleep(options.length(3))
            used = procfs.cpu_seconds(capture.run.process.pid) - before
            costs.append(1e6 * used / capture.stop().quality["samples"])
    yield Row("Laravel: CPU for a sample with route and query", "µs", Estimate.mean(costs), at_most=50)


def heap(hotprobe: Hotprobe, options: Options) -> Iterator[Row]:
    with php_apps.laravel() as shop, shop.begin("/catalog"):
        wait_until(lambda: "sleep" in hotprobe("dump", shop.pid).stdout, "the request to sleep")
        found = hotprobe("heap", shop.pid, "--json").json
    reached = 100 - 100 * found["unreachable"]["bytes"] / found["bytes"]
    yield Row("Laravel: bytes of the heap that a root reaches", "%", Estimate(reached), at_least=95)
    with php.Script("heap.php", 80_000, ini={"memory_limit": -1}) as script:
        heaps = [hotprobe("heap", script.pid, "--json").json for _ in range(options.count(5))]
    pause = Estimate.mean([each["pause_ns"] / 1e6 for each in heaps])
    yield Row(f"PHP: pause for a heap of {heaps[0]['bytes'] / 1e6:.0f} MB", "ms", pause, at_most=200)


def run(options: Options) -> Iterator[Row]:
    hotprobe = Hotprobe()
    for part in (requests, cost_of_a_sample, heap):
        yield from part(hotprobe, options)
