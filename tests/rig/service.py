"""The ASP.NET Core service of tests/workloads/service: its load, its database, and what is true of it."""

import functools
import os
import signal
import socket
import subprocess
import urllib.error
import urllib.request
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rig import tools
from rig.child import PATIENCE_S, Child
from rig.profile import Profile
from rig.workload import Workload, launch_command

# Each request of the load, and the endpoint that it goes to, with the methods that run for no other.
TRAFFIC = {
    "GET /orders/*": ("GET /orders/{id:int}", "Order", "OrderAtOnce"),
    "2GET /users/ann*": ("GET /users/{name}", "User"),
    "POST /api/products/tea": ("POST /api/products/{sku}", "Product"),
    "GET /site/Home/About": ("GET /site/Home/About/{id?}", "Home"),
    "2GET /Basket/*": ("GET /Basket/{id}", "Basket"),
    "grpc": ("POST /shop.Pricing/Quote", "Quote"),
    "GET /parts": ("GET /parts", "Part"),
    "GET /rows": ("GET /rows", "Row"),
    "GET /raw": ("GET /raw", "Raw"),
}
TRUE_ENDPOINTS = {f"Service.Work.{name}": endpoint for endpoint, *names in TRAFFIC.values() for name in names}

# The methods that only run after an await, with some of those that await them.
MIDDLEWARE = "Service.Routes.AuditAsync"
AWAITERS = {
    "Service.Work.Order": [
        MIDDLEWARE,
        "GET /orders/{id:int}",
        "Service.Orders.LoadAsync",
        "Service.Orders.PriceAsync",
        "Service.Orders.DiscountAsync",
    ],
    "Service.Work.Product": [MIDDLEWARE, "Service.ProductsController.Update"],
    "Service.Work.Quote": [MIDDLEWARE, "Service.PricingService.Quote"],
    "Service.Work.Part": [MIDDLEWARE, "GET /parts"],
    "Service.Work.Row": [MIDDLEWARE, "GET /rows", "Service.Routes.RowsAsync"],
    "Service.Work.Raw": [MIDDLEWARE, "GET /raw"],
}


def get(service: Workload, path: str, headers: Mapping[str, str] | None = None) -> str:
    request = urllib.request.Request(service.greeting["urls"][0] + path, headers=dict(headers or {}))
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, timeout=PATIENCE_S
        ) as response:
            return str(response.read().decode())
    except urllib.error.HTTPError as error:
        return f"status {error.code}"


def send(service: Workload, path: str) -> socket.socket:
    """Makes a request, and does not wait for its answer."""
    connection = socket.create_connection(("127.0.0.1", int(service.greeting["urls"][0].rpartition(":")[2])))
    connection.sendall(f"GET {path} HTTP/1.1\r\nHost: shop\r\n\r\n".encode())
    return connection


class Load(Child):
    """Paced requests, from the service's own network namespace. Each kind has been answered once."""

    def __init__(self, service: Workload, per_second: int, *kinds: str) -> None:
        network = f"/proc/{service.pid}/ns/net"
        is_apart = os.readlink(network) != os.readlink("/proc/self/ns/net")
        urls = ",".join(service.greeting["urls"])
        super().__init__(
            [
                *(["nsenter", f"--net={network}"] if is_apart else []),
                *launch_command(app="service"),
                "load",
                urls,
                str(per_second),
                *kinds,
            ],
            {"DOTNET_EnableDiagnostics": "0", "no_proxy": "127.0.0.1"},
        )
        assert self.stdout.next() == "ready\n", self.stderr.text(1)


class Postgres(Child):
    """A real server with no data. It listens on a Unix socket only."""

    def __init__(self) -> None:
        programs = tools.installed(Path("/usr/lib/postgresql/15/bin"))
        folder = self.folder = tools.scratch(0o777)
        user = tools.as_user(65534 if os.geteuid() == 0 else None)
        data = ["-D", str(folder / "data")]
        subprocess.run(
            [*user, programs / "initdb", *data, "--no-sync", "-U", "shop"],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        super().__init__(
            [*user, programs / "postgres", *data, "-k", folder, "-h", "", "-c", "lc_messages=C"], cwd=folder
        )
        self.env = {"POSTGRES": f"Host={folder};Username=shop;Database=postgres"}
        while "ready to accept" not in (line := self.stderr.next() or ""):
            assert line, self.stderr.text()

    def close(self) -> None:
        # Unlike a kill, this ends its workers and frees its shared memory.
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(PATIENCE_S)
        super().close()


@dataclass
class Attribution:
    """CPU time in the methods whose request is known, by what the profile says of it."""

    total: float = 0
    right: float = 0
    wrong: float = 0
    in_continuations: float = 0
    with_callers: float = 0

    @staticmethod
    def of(profile: Profile) -> "Attribution":
        found = Attribution()
        for method in TRUE_ENDPOINTS:
            found.total += profile.cpu.through(method).total
        for endpoint in profile.rows("endpoints"):
            stacks = profile.stacks("cpu", "--endpoint", endpoint)
            for method, true_endpoint in TRUE_ENDPOINTS.items():
                if endpoint == true_endpoint:
                    found.right += stacks.through(method).total
                else:
                    found.wrong += stacks.through(method).total
        for method, callers in AWAITERS.items():
            stacks = profile.cpu.through(method)
            found.in_continuations += stacks.total
            found.with_callers += stacks.where(functools.partial(has_in_order, callers)).total
        return found


def has_in_order(names: Sequence[str], stack: Sequence[str]) -> bool:
    """Each of them just once."""
    return [name for name in stack if name in names] == list(names)


class LeafShares(NamedTuple):
    """Of the CPU time that ends in such code, the share that has a name."""

    managed: float
    runtime: float


def leaf_shares(profile: Profile) -> LeafShares:
    rows = profile.report()["rows"]
    managed = sum(row["self"] for row in rows if row["kind"] in ("managed", "dynamic"))
    nameless = sum(row["self"] for row in rows if row["name"] == "[JIT code]")
    runtime = [row for row in rows if row["assembly"] in ("libcoreclr.so", "libclrjit.so")]
    named = sum(row["self"] for row in runtime if "+0x" not in row["name"])
    return LeafShares(managed / (managed + nameless), named / max(1, sum(row["self"] for row in runtime)))
