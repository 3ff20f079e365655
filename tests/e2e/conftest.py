"""Fixtures for all end-to-end tests. Whatever they start is stopped when the test ends."""

import contextlib
import os

import pytest
from rig import clr_layout, tools
from rig.clickhouse import Chdb, Cluster
from rig.container import ContainerWorkload
from rig.hotprobe import Hotprobe
from rig.server import Server
from rig.service import Load
from rig.workload import HostWorkload


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def hotprobe(tmp_path):
    """hotprobe("report", path) runs it to its end, in tmp_path, and expects exit status 0."""
    with contextlib.closing(Hotprobe(tmp_path)) as runner:
        yield runner


@pytest.fixture
def hotprobe_as(cleanup):
    """hotprobe_as(uid) is the same for another user, in a folder of theirs."""
    return lambda uid: cleanup.enter_context(contextlib.closing(Hotprobe(uid=uid)))


@pytest.fixture
def workload(cleanup):
    """workload("spin", "sleepers 5", runtime="8") starts one on the host and waits until it is ready."""
    return lambda *commands, **options: cleanup.enter_context(HostWorkload(*commands, **options))


@pytest.fixture
def container(cleanup):
    """The same under runc; `shape=Shape(...)` says how it is hardened."""
    return lambda *commands, **options: cleanup.enter_context(ContainerWorkload(*commands, **options))


@pytest.fixture
def serve(cleanup, tmp_path):
    """serve("--retention", "1d") starts a `hotprobe server`. Those of one test share their data folder."""
    return lambda *flags, **options: cleanup.enter_context(Server(tmp_path / "data", *flags, **options))


@pytest.fixture(scope="module")
def clickhouse():
    """One real server. Each `clickhouse.url()` is an empty store."""
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def chdb():
    """The same with a current ClickHouse engine."""
    with Chdb() as engine:
        yield engine


@pytest.fixture(
    params=[
        pytest.param(name, marks=pytest.mark.full if name in tools.ONLY_IN_FULL_TESTS else ())
        for name in tools.RUNTIMES
    ]
)
def every_runtime(request):
    return request.param


@pytest.fixture(
    params=[
        pytest.param(name, marks=() if name == tools.LATEST else pytest.mark.full) for name in tools.RUNTIMES
    ]
)
def runtime(request):
    """The latest runtime in `make test`, and every one in `make test-full`."""
    return request.param


@pytest.fixture(
    params=[
        pytest.param(name, marks=() if name == tools.LATEST else pytest.mark.full)
        for name in clr_layout.VERSIONS
    ]
)
def readable_runtime(request):
    """The same for the runtimes whose objects hotprobe reads."""
    return request.param


@pytest.fixture
def load(cleanup):
    """load(service, 200, "GET /plain") sends it that many requests a second."""
    return lambda *arguments: cleanup.enter_context(Load(*arguments))


@pytest.fixture(params=["probe", "perf"])
def engine(request):
    """The flag that chooses each of the engines for .NET."""
    if request.param == "perf":
        tools.need_root()
    return ("--engine", request.param)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing prerequisite skips the test. In CI, where all should be there, a skip is a failure."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(tools.Missing):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, str(call.excinfo.value))
    if report.skipped and os.environ.get("CI") == "true" and not item.get_closest_marker("corpus"):
        report.outcome = "failed"
        report.longrepr = f"CI may not skip: {report.longrepr}"


@pytest.fixture(params=["sqlite", "clickhouse", pytest.param("chdb", marks=pytest.mark.full)])
def store_flags(request):
    """The flags for an empty store. A server that is started with them again finds the same one."""
    return [] if request.param == "sqlite" else ["--store", request.getfixturevalue(request.param).url()]
