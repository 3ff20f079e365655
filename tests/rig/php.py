"""Real PHP: a script on any version, FPM behind nginx, and Apache's mod_php, on the host or under runc."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path

from rig import procfs, tools
from rig.child import PATIENCE_S, Child, wait_until
from rig.container import APP_UID, bind, tmpfs

DEBIAN = "8.2"  # the one with FPM, mod_php and the extensions of others
QUICK_VERSIONS = ["7.4", DEBIAN, "8.5"]
FULL_VERSIONS = ["7.3", "8.0", "8.1", "8.4", "8.2-zts"]
MUSL = "8.2-musl"
OTHER_FPMS = ["7.4-fpm", "8.4-fpm", "8.5-fpm"]  # of other releases of Debian
SCRIPTS = tools.ROOT / "tests/workloads/php"
WWW_UID = 33

Ini = Mapping[str, object]
JIT: Ini = {"opcache.jit": "tracing", "opcache.jit_buffer_size": "32M"}


def _server_file(pattern: str) -> Path:
    return next((Path("/") if tools.GUEST else tools.installed(tools.CACHE / "php-servers")).glob(pattern))


def nginx() -> Path:
    return _server_file("usr/sbin/nginx")


def _prefix(version: str) -> Path:
    folder = tools.CACHE / f"php-{version}"
    if version in [*FULL_VERSIONS, MUSL, *OTHER_FPMS] and not folder.exists():
        raise tools.Missing(f"{folder} is missing: run scripts/setup.sh php-full")
    return tools.installed(folder)


def binary(version: str = DEBIAN) -> Path:
    is_installed = version == DEBIAN or tools.GUEST
    return tools.installed(Path(f"/usr/bin/php{version}") if is_installed else _prefix(version) / "bin/php")


def php_config(version: str = DEBIAN) -> Path:
    """8.4 has none that works: its headers are in usr/include/php of its folder."""
    return tools.installed(
        Path("/usr/bin/php-config8.2") if version == DEBIAN else _prefix(version) / "bin/php-config"
    )


def extension(name: str) -> Path:
    """For Debian's PHP: xdebug, excimer or tideways_xhprof."""
    return tools.public(_server_file(f"usr/lib/php/*/{name}.so"))


def options(version: str, opcache: bool, ini: Ini | None) -> list[str]:
    """No php.ini is read. `opcache` has no effect on a build that lacks it. "extension" may name several."""
    settings: dict[str, object] = {"opcache.enable": int(opcache), "opcache.enable_cli": int(opcache)}
    settings["opcache.file_update_protection"] = 0
    settings.update(ini or {})
    words = ["-n"]
    if opcache:
        found = [Path("opcache")] if version == DEBIAN else list(_prefix(version).glob("**/opcache.so"))
        words += [f"-dzend_extension={path}" for path in found]
    extensions = str(settings.pop("extension", "")).split()
    if version in OTHER_FPMS:
        words.append(f"-dextension_dir={next(_prefix(version).glob('usr/lib/php/2*'))}")
    if version == "7.4-fpm":
        # Debian's frameworks count on what PHP 8 has built in.
        extensions.append("json")
        settings["auto_prepend_file"] = "/usr/share/php/Symfony/Polyfill/Php80/autoload.php"
    return (
        words
        + [f"-dextension={name}" for name in extensions]
        + [f"-d{key}={value}" for key, value in settings.items()]
    )


def command(
    script: Path, *arguments: object, version: str = DEBIAN, opcache: bool = False, ini: Ini | None = None
) -> list[str]:
    return [str(binary(version)), *options(version, opcache, ini), str(script), *map(str, arguments)]


class _Program(Child):
    """Under runc it has a read-only root, no capabilities but to change its user, and the host's network. Its
    program is at a path that the host lacks; /usr, the scratch folders and `share` are where they were."""

    pid: int

    def __init__(
        self,
        words: Sequence[str],
        container: bool,
        uid: int | None,
        share: Sequence[Path],
        cpu_quota: float | None = None,
        memory_limit: int | None = None,
    ) -> None:
        self.id = secrets.token_hex(32) if container else ""
        if not container:
            super().__init__([*tools.as_user(uid), *words])
            self.pid = self.process.pid
            return
        tools.need_root()
        bundle = tools.scratch()
        self._runc: list[str | Path] = [tools.program("runc"), "--root", bundle / "state"]
        (bundle / "rootfs").mkdir()
        for name in ("lib", "lib64", "bin"):
            (bundle / "rootfs" / name).symlink_to(f"usr/{name}")
        program = Path(words[0])
        mounts = [{"destination": "/proc", "type": "proc", "source": "proc"}, tmpfs("/dev"), tmpfs("/tmp")]
        mounts += [bind(bundle.parent, str(bundle.parent)), bind(program.parents[1], "/opt/php", "ro")]
        mounts += [bind(path, str(path), "ro") for path in (Path("/usr"), Path("/etc"), *share)]
        rights = ["CAP_SETUID", "CAP_SETGID", "CAP_KILL"] if uid == 0 else []
        user = APP_UID if uid is None else uid
        process = {
            "args": [f"/opt/php/{program.parent.name}/{program.name}", *words[1:]],
            "cwd": "/",
            "user": {"uid": user, "gid": user},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), rights),
            "noNewPrivileges": True,
        }
        linux: dict[str, object] = {"namespaces": [{"type": kind} for kind in ("pid", "mount", "ipc", "uts")]}
        resources: dict[str, object] = {}
        if cpu_quota:
            resources["cpu"] = {"quota": round(cpu_quota * 100_000), "period": 100_000}
        if memory_limit:
            resources["memory"] = {"limit": memory_limit}
        if resources:
            linux["resources"] = resources
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs", "readonly": True},
            "mounts": mounts,
            "linux": linux,
            "process": process,
        }
        (bundle / "config.json").write_text(json.dumps(config))
        super().__init__([*self._runc, "run", "--pid-file", bundle / "pid", self.id], cwd=bundle)
        wait_until(lambda: (bundle / "pid").exists() or self.process.poll() is not None, "runc to start")
        assert (bundle / "pid").exists(), self.stderr.text(1)
        self.pid = int((bundle / "pid").read_text())

    def close(self) -> None:
        if self.id:
            subprocess.run([*self._runc, "delete", "--force", self.id], capture_output=True)
        super().close()


class Script(_Program):
    """A running script; a plain name is one of tests/workloads/php. With `ready` it has printed a line."""

    def __init__(
        self,
        script: str | Path,
        *arguments: object,
        version: str = DEBIAN,
        opcache: bool = False,
        ini: Ini | None = None,
        container: bool = False,
        uid: int | None = None,
        share: Sequence[Path] = (),
        ready: bool = True,
        cpu_quota: float | None = None,
        memory_limit: int | None = None,
    ) -> None:
        """`cpu_quota` is in cores and `memory_limit` in bytes; they need a container."""
        self.path = tools.public(SCRIPTS) / script
        words = command(self.path, *arguments, version=version, opcache=opcache, ini=ini)
        super().__init__(words, container, uid, share, cpu_quota, memory_limit)
        if ready and self.stdout.next() is None:
            self.close()
            raise AssertionError(f"{script} ended before it was ready:\n{self.stderr.text(1)}")

    def wait_for_cpu(self, seconds: float) -> None:
        goal = procfs.cpu_seconds(self.pid) + seconds
        wait_until(lambda: procfs.cpu_seconds(self.pid) >= goal, "the script to work", step=0.02)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class _Server(_Program):
    """`pid` is the master's. `url` + "/any/path" runs the site's index.php, and "/name.php" that file."""

    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def _await_workers(self, count: int) -> None:
        def is_up() -> bool:
            assert self.process.poll() is None, self.stderr.text(1)
            with socket.socket() as probe:
                return len(self.workers()) >= count and probe.connect_ex(("127.0.0.1", self.port)) == 0

        try:
            wait_until(is_up, "the server")
        except BaseException:
            self.close()
            raise

    def workers(self) -> list[int]:
        return procfs.children(self.pid)

    def get(self, path: str, form: str | None = None) -> str:
        """With a `form` it is a POST."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.url + path, form.encode() if form else None, timeout=PATIENCE_S) as response:
            return str(response.read().decode())

    def begin(self, path: str, method: str = "GET", cookie: str = "") -> socket.socket:
        """Sends a request, and does not wait for its answer."""
        connection = socket.create_connection(("127.0.0.1", self.port))
        headers = f"Cookie: {cookie}\r\n" * bool(cookie)
        connection.sendall(f"{method} {path} HTTP/1.0\r\n{headers}Content-Length: 0\r\n\r\n".encode())
        return connection

    def close(self) -> None:
        # A master that is killed leaves its workers behind.
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        super().close()


class Fpm(_Server):
    """Debian's php-fpm behind nginx. As root, the workers run as www-data. Its log is `stderr`."""

    def __init__(
        self,
        site: str | Path = "site",
        workers: int = 2,
        opcache: bool = True,
        ini: Ini | None = None,
        pool: Ini | None = None,
        container: bool = False,
        share: Sequence[Path] = (),
        through: Sequence[str] = (),
        version: str = DEBIAN,
    ) -> None:
        """`pool` adds settings such as pm.max_requests. `through` is an nsenter that runs FPM."""
        self.site = tools.public(SCRIPTS) / site
        self.port = free_port()
        folder = tools.scratch(0o1777)
        self.socket = folder / "fpm"
        self.access_log = folder / "access.log"
        settings = {"listen": self.socket, "listen.mode": "0666", "user": WWW_UID, "group": WWW_UID}
        settings |= {
            "pm": "static",
            "pm.max_children": workers,
            "catch_workers_output": "yes",
            **(pool or {}),
        }
        lines = [f"[global]\nerror_log={folder}/log\n[www]", *(f"{k}={v}" for k, v in settings.items())]
        (folder / "fpm.conf").write_text("\n".join(lines) + "\n")
        (folder / "nginx.conf").write_text(_nginx_config(folder, self.site, self.port))
        self._nginx = Child([nginx(), "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"])
        program = (
            _server_file("usr/sbin/php-fpm8.2") if version == DEBIAN else _prefix(version) / "bin/php-fpm"
        )
        words = [*through, str(program), "-FO", "-y", f"{folder}/fpm.conf"]
        super().__init__(
            [*words, *options(version, opcache, ini)], container, 0 if container else None, share
        )
        if through:
            self.pid = wait_until(lambda: procfs.children(self.pid), "FPM to start")[0]
        self._await_workers(workers if settings["pm"] == "static" else 0)
        wait_until(self.socket.exists, "FPM's socket")

    def close(self) -> None:
        self._nginx.close()
        super().close()


def _nginx_config(folder: Path, site: Path, port: int) -> str:
    temporary = " ".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    return f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
        http {{
          access_log {folder}/access.log; {temporary}
          server {{
            listen 127.0.0.1:{port}; root {site};
            location / {{
              try_files $uri /index.php$is_args$args;
              fastcgi_pass unix:{folder}/fpm;
              fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name;
              fastcgi_param SCRIPT_NAME $fastcgi_script_name;
              fastcgi_param REQUEST_METHOD $request_method;
              fastcgi_param REQUEST_URI $request_uri;
              fastcgi_param QUERY_STRING $query_string;
              fastcgi_param CONTENT_TYPE $content_type;
              fastcgi_param CONTENT_LENGTH $content_length;
              fastcgi_param REMOTE_ADDR $remote_addr;
              fastcgi_param SERVER_NAME $server_addr;
              fastcgi_param SERVER_PORT $server_port;
              fastcgi_param SERVER_PROTOCOL $server_protocol;
            }}
          }}
        }}"""


class Apache(_Server):
    """Debian's Apache with mod_php, which forks its workers."""

    def __init__(
        self, site: str | Path = "site", workers: int = 2, ini: Ini | None = None, room: int = 0
    ) -> None:
        """It may start `room` more workers."""
        self.site = tools.public(SCRIPTS) / site
        self.port = free_port()
        folder = tools.scratch()
        (folder / "php.ini").write_text("".join(f"{key}={value}\n" for key, value in (ini or {}).items()))
        modules = "\n".join(
            f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so"
            for name in ("mpm_prefork", "authz_core", "dir")
        )
        (folder / "httpd.conf").write_text(
            f"""{modules}
            LoadModule php_module {_server_file("usr/lib/apache2/modules/libphp8.2.so")}
            PHPIniDir {folder}
            ServerName localhost
            Listen 127.0.0.1:{self.port}
            PidFile {folder}/pid
            ErrorLog {folder}/log
            {f"User #{WWW_UID}" if os.geteuid() == 0 else ""}
            {f"Group #{WWW_UID}" if os.geteuid() == 0 else ""}
            StartServers {workers}
            MinSpareServers 1
            KeepAlive Off
            MaxRequestWorkers {workers + room}
            DocumentRoot {self.site}
            FallbackResource /index.php
            <FilesMatch "\\.php$">
              SetHandler application/x-httpd-php
            </FilesMatch>
            """
        )
        # When it stops it signals its whole process group, so it gets one of its own.
        words = [
            "setsid",
            str(tools.program("apache2")),
            "-d",
            str(folder),
            "-f",
            "httpd.conf",
            "-DFOREGROUND",
        ]
        super().__init__(words, False, None, ())
        self._await_workers(workers)
