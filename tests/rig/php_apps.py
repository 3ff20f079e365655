"""Debian's WordPress, MediaWiki and Laravel, each with a real database, under nginx and FPM."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from rig import php, tools
from rig.child import Child, wait_until
from rig.service import Postgres

EXTENSIONS = "mysqlnd mysqli mbstring ctype xml dom xmlreader fileinfo iconv intl tokenizer"
LARAVEL_EXTENSIONS = "mbstring ctype tokenizer pdo pdo_pgsql"


class MariaDb(Child):
    """It has no data, asks for no password, and listens on a Unix socket only."""

    def __init__(self) -> None:
        folder = tools.scratch(0o777)
        self.socket = folder / "socket"
        options = ["--no-defaults", "--skip-networking", "--skip-grant-tables", "--user=root"]
        options += ["--innodb-flush-log-at-trx-commit=0", f"--datadir={folder}", f"--socket={self.socket}"]
        super().__init__([tools.program("mariadbd"), *options], cwd=folder)
        wait_until(self.socket.exists, "MariaDB")


def _copy_of(name: str) -> Path:
    source = tools.CACHE / "php-applications/usr/share" / name
    if not source.exists():
        raise tools.Missing(f"{source} is missing: run scripts/setup.sh php-full")
    return Path(shutil.copytree(source, tools.scratch() / name, copy_function=tools.link_or_copy))


def _run(script: Path, *arguments: object) -> None:
    words = php.command(script, *arguments, ini={"extension": EXTENSIONS})
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextlib.contextmanager
def wordpress(version: str = php.DEBIAN) -> Iterator[php.Fpm]:
    """It has posts by date, as /2026/01/first/, and the page /about/."""
    site = _copy_of("wordpress")
    with MariaDb() as database:
        os.unlink(site / "wp-config.php")
        config = (php.SCRIPTS / "wordpress/wp-config.php").read_text()
        (site / "wp-config.php").write_text(config.replace("SOCKET", str(database.socket)))
        _run(php.SCRIPTS / "wordpress/install.php", site, database.socket)
        with php.Fpm(site, ini={"extension": EXTENSIONS}, version=version) as fpm:
            yield fpm


@contextlib.contextmanager
def mediawiki(version: str = php.DEBIAN) -> Iterator[php.Fpm]:
    site = _copy_of("mediawiki")
    with MariaDb() as database:
        options = ["--dbserver", f"localhost:{database.socket}", "--dbuser", "root", "--scriptpath", ""]
        _run(site / "maintenance/install.php", *options, "--pass", "a long test phrase", "Wiki", "Admin")
        with (site / "LocalSettings.php").open("a") as settings:
            settings.write("$wgServer = 'http://' . ($_SERVER['HTTP_HOST'] ?? 'localhost');\n")
            settings.write("$wgArticlePath = '/wiki/$1';\n$wgUsePathInfo = true;\n$wgJobRunRate = 0;\n")
            settings.write(f"$wgCacheDirectory = '{tools.scratch(0o777)}';\n")
        (site / "LocalSettings.php").chmod(0o644)
        with php.Fpm(site, ini={"extension": EXTENSIONS}, version=version) as fpm:
            yield fpm


@contextlib.contextmanager
def laravel(workers: int = 2, opcache: bool = True, version: str = php.DEBIAN) -> Iterator[php.Fpm]:
    """The whole framework, with Eloquent on PostgreSQL."""
    with Postgres() as database:
        pool = {"env[POSTGRES]": database.folder}
        with php.Fpm(
            "laravel_shop", workers, opcache, {"extension": LARAVEL_EXTENSIONS}, pool, version=version
        ) as fpm:
            fpm.get("/install")
            yield fpm
