"""Debian's ClickHouse, alone or as a cluster with ZooKeeper, on free loopback ports."""

import contextlib
import itertools
import socket
import urllib.error
import urllib.request
from pathlib import Path
from typing import Self

from rig import tools
from rig.child import Child, wait_until

CLUSTER = "fleet"
USER = "writer"
# It needs escaping in a URL.
PASSWORD = "p@ss/w:rd"
_STARTUP_S = 180
_databases = itertools.count(1)

_USERS = f"""<yandex>
<profiles><default><background_pool_size>2</background_pool_size>
<background_schedule_pool_size>4</background_schedule_pool_size></default></profiles>
<quotas><default/></quotas>
<users>
<default><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></default>
<{USER}><password>{PASSWORD}</password><networks><ip>::/0</ip></networks>
<profile>default</profile><quota>default</quota></{USER}>
</users></yandex>"""


def reserve_port(stack: contextlib.ExitStack) -> int:
    """Bound but not listening: nobody else is given it, and a server that reuses addresses can have it."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return int(holder.getsockname()[1])


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Node:
    """One clickhouse-server. Its ports and its data outlast `kill`, for another `start`."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.folder = tools.scratch()
        self.port, self.native_port, self.replication_port = (reserve_port(stack) for _ in range(3))
        self.cluster_settings = ""
        self._child: Child | None = None
        stack.callback(self.kill)

    def start(self, second_address: str = "") -> None:
        """`second_address` is for a network of the tests' own."""
        program = tools.installed(tools.CACHE / "clickhouse-server/usr/sbin/clickhouse-server")
        (self.folder / "users.xml").write_text(_USERS)
        addresses = "".join(f"<listen_host>{a}</listen_host>" for a in ("127.0.0.1", second_address) if a)
        (self.folder / "config.xml").write_text(
            f"""<yandex>
<logger><level>warning</level><log>{self.folder}/log</log></logger>
{addresses}<http_port>{self.port}</http_port><tcp_port>{self.native_port}</tcp_port>
<interserver_http_host>127.0.0.1</interserver_http_host>
<interserver_http_port>{self.replication_port}</interserver_http_port>
<path>{self.folder}/data/</path><tmp_path>{self.folder}/data/tmp/</tmp_path>
<users_config>users.xml</users_config><default_profile>default</default_profile>
<mark_cache_size>268435456</mark_cache_size><timezone>UTC</timezone>
{self.cluster_settings}</yandex>"""
        )
        self._child = Child([program, f"--config-file={self.folder}/config.xml"], cwd=self.folder)

    def wait(self) -> None:
        def is_up() -> bool:
            assert self._child
            assert self._child.process.poll() is None, self._child.stderr.text(1) + self.log()
            return _accepts(self.port) and _accepts(self.native_port)

        wait_until(is_up, "ClickHouse to listen", _STARTUP_S, 0.05)

    def log(self) -> str:
        path = self.folder / "log"
        return path.read_text()[-3000:] if path.exists() else ""

    def kill(self) -> None:
        if self._child:
            self._child.close()
            self._child = None

    def sql(self, query: str, rows: bytes = b"") -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{self.port}/", query.encode() + rows, timeout=120) as reply:
                return str(reply.read().decode().strip())
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode(errors="replace")) from None


def _start_zookeeper(stack: contextlib.ExitStack) -> int:
    jars = Path("/usr/share/java")
    tools.installed(jars / "zookeeper.jar")
    names = ["zookeeper", "zookeeper-jute", "slf4j-api", "slf4j-nop", "metrics-core", "snappy-java"]
    folder, port = tools.scratch(), reserve_port(stack)
    (folder / "zoo.cfg").write_text(
        f"dataDir={folder}\nclientPortAddress=127.0.0.1\nclientPort={port}\ntickTime=2000\nmaxClientCnxns=0\n"
        "admin.enableServer=false\nforceSync=no\npreAllocSize=1024\n"
    )
    java = [str(tools.program("java")), "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    main = [
        "-cp",
        ":".join(f"{jars}/{name}.jar" for name in names),
        "org.apache.zookeeper.server.ZooKeeperServerMain",
    ]
    child = stack.enter_context(Child([*java, "-Djava.net.preferIPv4Stack=true", *main, f"{folder}/zoo.cfg"]))

    def is_serving() -> bool:
        assert child.process.poll() is None, child.stderr.text(1)
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 2) as connection:
            connection.sendall(b"srvr")
            return connection.recv(100).startswith(b"Zookeeper version")
        return False

    wait_until(is_serving, "ZooKeeper to serve", _STARTUP_S, 0.1)
    return port


class Cluster:
    """Cluster() is one plain server. With more shards or replicas, they share a ZooKeeper, which
    `zookeeper.close()` ends."""

    def __init__(self, shards: int = 1, replicas: int = 1) -> None:
        with contextlib.ExitStack() as stack:
            self.shards = [[Node(stack) for _ in range(replicas)] for _ in range(shards)]
            self.nodes = [node for shard in self.shards for node in shard]
            self.zookeeper = stack.enter_context(contextlib.ExitStack())
            if len(self.nodes) > 1:
                self._join(_start_zookeeper(self.zookeeper))
            for node in self.nodes:
                node.start()
            for node in self.nodes:
                node.wait()
            self._stack = stack.pop_all()

    def _join(self, zookeeper_port: int) -> None:
        def address(tag: str, port: int) -> str:
            return f"<{tag}><host>127.0.0.1</host><port>{port}</port></{tag}>"

        layout = "".join(
            "<shard><internal_replication>true</internal_replication>"
            + "".join(address("replica", node.native_port) for node in shard)
            + "</shard>"
            for shard in self.shards
        )
        for number, shard in enumerate(self.shards, 1):
            for node in shard:
                node.cluster_settings = (
                    f"<zookeeper>{address('node', zookeeper_port)}</zookeeper>"
                    f"<remote_servers><{CLUSTER}>{layout}</{CLUSTER}></remote_servers>"
                    f"<macros><shard>{number}</shard><replica>r{node.port}</replica></macros>"
                )

    def url(self, database: str = "") -> str:
        """For --store. Without a name, the database is a new one."""
        hosts = ",".join(f"127.0.0.1:{node.port}" for node in self.nodes)
        options = "?batch=5ms" + (f"&cluster={CLUSTER}" if len(self.nodes) > 1 else "")
        return f"clickhouse://{hosts}/{database or f'test{next(_databases)}'}{options}"

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Chdb(Child):
    """A current ClickHouse, as a library. It has no server, so chdb_server.cjs stands in for that."""

    def __init__(self) -> None:
        library = tools.installed(tools.CACHE / "chdb-3.4.0/node_modules/chdb")
        script = Path(__file__).with_name("chdb_server.cjs")
        super().__init__([tools.program("node"), script, library, tools.scratch()])
        port = self.stdout.next(_STARTUP_S)
        assert port, self.stderr.text(1)
        self._port = int(port)

    def url(self, database: str = "") -> str:
        return f"clickhouse://127.0.0.1:{self._port}/{database or f'test{next(_databases)}'}?batch=5ms"
