"""The shops of examples/ under ordinary traffic, with their incidents and the true cause of each."""

import contextlib
import os
import re
import signal
import time
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rig import php, procfs, shop, tools
from rig.child import PATIENCE_S, Child
from rig.service import Postgres
from rig.traffic import Traffic

EXAMPLES = tools.ROOT / "examples"
SHARED_TRAFFIC = {
    "/products/*": 60,
    "/recommendations": 5,
    "/export": 2,
    "/orders": 8,
    "/shipping": 5,
    "/checkout": 10,
}
TRAFFIC = {
    "dotnet": SHARED_TRAFFIC
    | {"/stock/*": 15, "/import": 10, "/transfer": 1, "/coupons/*": 5, "/visit": 10}
    | {"/thumbnail": 5, "/barcode": 10, "/basket": 50},
    "php": SHARED_TRAFFIC | {"/account": 5, "/report": 1},
}
QUOTAS = {"dotnet": 0.08, "php": 0.03}


@dataclass(frozen=True)
class Cause:
    kind: str
    method: str | None = None
    endpoint: str | None = None  # where the finding must have one


_OUTSIDE = {"cpu-quota": Cause("cpu_throttling"), "busy-host": Cause("cpu_shortage")}
CAUSES = {
    "dotnet": {
        "hot-method": Cause("hot_method", "Shop.Products.Recommend", "GET /recommendations"),
        "dear-helper": Cause("hot_method", "Shop.Products.PriceWithTax", "GET /export"),
        "slow-query": Cause("slow_query", "Shop.Orders.ListAsync", "GET /orders"),
        "n-plus-one": Cause("n_plus_one", "Shop.Orders.ListAsync", "GET /orders"),
        "slow-http": Cause("slow_http", "Shop.Shipping.QuoteAsync", "GET /shipping"),
        "rare-slow": Cause("slow_requests", "Shop.Products.RefreshReviewsAsync", "GET /products/{id:int}"),
        "growing-heap": Cause("growing_heap", "Shop.Baskets.Open"),
        **_OUTSIDE,
        "deadlock": Cause("deadlock", "Shop.Accounts.Move"),
        "lost-semaphore": Cause("semaphore_wait", "Shop.Accounts.RedeemAsync", "GET /coupons/{id:int}"),
        "lock-convoy": Cause("lock_contention", "Shop.Accounts.CountVisit", "GET /visit"),
        "starvation": Cause("thread_pool_starvation", "Shop.Checkout.Pay", "GET /checkout"),
        "connection-pool": Cause("connection_pool", "Shop.Orders.CountStockAsync", "GET /stock/{id:int}"),
        "exceptions": Cause("exception_storm", "Shop.Products.ParseOrZero"),
        "large-objects": Cause("large_allocations", "Shop.Media.Scale"),
        "native-leak": Cause("native_leak", "Shop.Media.DrawBarcode"),
    },
    "php": {
        "hot-method": Cause("hot_method", "Products::recommend", "GET /recommendations"),
        "dear-helper": Cause("hot_method", "Products::priceWithTax", "GET /export"),
        "slow-query": Cause("slow_query", "Orders::list", "GET /orders"),
        "n-plus-one": Cause("n_plus_one", "Orders::list", "GET /orders"),
        "slow-http": Cause("slow_http", "Orders::quoteShipping", "GET /shipping"),
        "rare-slow": Cause("slow_requests", "Products::refreshReviews", "GET /products/{id}"),
        "growing-heap": Cause("growing_heap", "Mailer::send"),
        **_OUTSIDE,
        "saturated-pool": Cause("saturated_pool", "Gateway::charge", "GET /checkout"),
        "session-lock": Cause("session_lock", "Account::show", "GET /account"),
        "memory-limit": Cause("near_memory_limit", "Orders::report", "GET /report"),
    },
}
ALL = [(runtime, name) for runtime, causes in CAUSES.items() for name in causes]


def place_of(runtime: str, incident: str) -> tuple[str, int]:
    """The file and line that end in a comment with the incident's name."""
    folder = EXAMPLES / ("shop" if runtime == "dotnet" else "php-shop")
    (place,) = (
        (path.name, number)
        for path in folder.rglob("*.*")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if line.endswith(f"// {incident}")
    )
    return place


def names_cause(finding: Any, runtime: str, incident: str) -> bool:
    cause = CAUSES[runtime][incident]
    if finding["kind"] != cause.kind or cause.endpoint not in (None, finding["endpoint"]):
        return False
    place = (os.path.basename(finding["file"] or ""), finding["line"])
    return cause.method is None or (
        finding["method"] == cause.method and place == place_of(runtime, incident)
    )


def get(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        url, timeout=PATIENCE_S
    ) as response:
        return str(response.read().decode())


class Carrier(Child):
    def __init__(self) -> None:
        words = ["setsid", str(php.binary()), "-n", "-q", "-S", "127.0.0.1:0", str(EXAMPLES / "carrier.php")]
        super().__init__(words, {"PHP_CLI_SERVER_WORKERS": "8"})
        address = re.search(r"http://127\.0\.0\.1:\d+", self.stderr.next() or "")
        assert address, self.stderr.text(1)
        self.url = address[0]

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        super().close()


class Squeeze(Child):
    def __init__(self, *arguments: object) -> None:
        super().__init__([EXAMPLES / "squeeze.sh", *map(str, arguments)])
        assert self.stdout.next() == "ready\n", self.stderr.text(1)

    def close(self) -> None:
        self.stdin.close()
        self.process.wait(PATIENCE_S)
        super().close()


@contextlib.contextmanager
def dependencies() -> Iterator[dict[str, str]]:
    """The environment that leads a shop to its database and its carrier."""
    with Postgres() as database, Carrier() as carrier:
        yield {"POSTGRES": str(database.folder), "CARRIER": carrier.url}


def start_shop(runtime: str, switches: Sequence[str], env: dict[str, str]) -> shop.Shop | php.Fpm:
    if runtime == "dotnet":
        return shop.Shop("--incidents", ",".join(switches), env=env)
    pool = {
        f"env[{name}]": f'"{value}"'
        for name, value in {**env, "SHOP_INCIDENTS": ",".join(switches) or "none"}.items()
    }
    ini = {"extension": "pdo pdo_pgsql", "session.save_path": tools.scratch(0o777)}
    return php.Fpm(tools.public(EXAMPLES / "php-shop"), workers=8, ini=ini, pool=pool)


@contextlib.contextmanager
def running(
    runtime: str, incidents: Sequence[str], env: dict[str, str], load: float = 1, settle_s: float = 3
) -> Iterator[int]:
    """Gives the pid to ask about, once the incidents have built up for that long. `load` scales traffic."""
    switches = [name for name in incidents if name not in _OUTSIDE]
    with contextlib.ExitStack() as stack:
        server = start_shop(runtime, switches, env)
        stack.enter_context(server)
        pid = server.pid
        if load > 0:
            stack.enter_context(
                Traffic(server.url, {path: rate * load for path, rate in TRAFFIC[runtime].items()})
            )
        if runtime == "php" and "growing-heap" in incidents:
            words = php.command(EXAMPLES / "php-shop/worker.php")
            pid = stack.enter_context(Child(words, {"SHOP_INCIDENTS": "growing-heap"})).process.pid
        time.sleep(settle_s)
        if "cpu-quota" in incidents:
            tools.need_root()
            stack.enter_context(Squeeze("quota", QUOTAS[runtime], pid, *procfs.children(pid)))
        if "busy-host" in incidents:
            stack.enter_context(Squeeze("neighbours", pid, *procfs.children(pid)))
        yield pid
