"""The extension never changes what a program does, whatever happens to its switch or its reader."""

import signal
import subprocess

import pytest
from rig import php, php_extension, procfs, tools
from rig.child import wait_until
from rig.php_extension import COMMANDS, ask, loaded, start_tracing, wait_for_switch

HOT_JIT = {**php.JIT, "opcache.jit_hot_func": 2, "opcache.jit_hot_loop": 2}
SETTINGS = {
    "plain": lambda: (False, {}),
    "opcache": lambda: (True, {}),
    "jit": lambda: (True, HOT_JIT),
    "function-jit": lambda: (True, {**php.JIT, "opcache.jit": "function"}),
    "xdebug": lambda: (False, {"zend_extension": php.extension("xdebug"), "xdebug.mode": "develop"}),
    "xdebug-opcache": lambda: (True, {"zend_extension": php.extension("xdebug"), "xdebug.mode": "coverage"}),
}
QUICK = [
    ("7.4", "plain"),
    (php.DEBIAN, "opcache"),
    (php.DEBIAN, "jit"),
    (php.DEBIAN, "xdebug"),
    ("8.5", "jit"),
]
FULL = [(version, "opcache") for version in ("7.3", "7.4", "8.0", "8.1", "8.4", "8.5")]
FULL += [
    ("8.4", "jit"),
    ("8.5", "function-jit"),
    (php.DEBIAN, "function-jit"),
    (php.DEBIAN, "xdebug-opcache"),
]


def start(script, version, setting, with_extension=True):
    opcache, ini = SETTINGS[setting]()
    ini = {**ini, **(loaded(version) if with_extension else {}), "memory_limit": "1G"}
    return php.Script(script, version=version, opcache=opcache, ini=ini)


def output_to_the_end(target):
    target.stdin.close()
    assert target.process.wait(60) == 0, target.stderr.text(1)
    return target.stdout.text(wait_for_end=5) + target.stderr.text(wait_for_end=5)


@pytest.mark.parametrize(
    "version, setting", QUICK + [pytest.param(*way, marks=pytest.mark.full) for way in FULL]
)
def test_output_is_the_same_off_on_and_toggled_1000_times(hotprobe, version, setting):
    with start("trace/checksum.php", version, setting, with_extension=False) as untouched:
        expected = output_to_the_end(untouched)
    assert expected.endswith("\njit\n" if "jit" in setting else "\nno jit\n")
    with start("trace/checksum.php", version, setting) as target:
        rows = hotprobe("trace", target.pid, "-n", 20000, "--summary", "--json").json["rows"]
        assert {"fib", "usort", "Noisy::__destruct"} <= {row["name"] for row in rows}
        with php_extension.Switch(target.pid) as switch:
            for _ in range(500):
                switch.flip_and_wait()
                switch.flip_and_wait()
        assert output_to_the_end(target) == expected


@pytest.mark.parametrize("version, setting", [("7.4", "plain"), (php.DEBIAN, "opcache"), ("8.5", "jit")])
def test_recursion_a_million_deep(hotprobe, version, setting):
    with start(COMMANDS, version, setting) as target:
        run = start_tracing(hotprobe, target.pid, "descend", "price", "--summary", "--json")
        wait_for_switch(target, "on")
        assert ask(target, "deep") == ["1000000"]
        result = run.interrupt()
        assert "nested too deeply" in result.stderr and result.json["calls"] >= 990


@pytest.mark.full
def test_the_switch_expires_when_the_reader_is_killed(hotprobe):
    with start(COMMANDS, php.DEBIAN, "plain") as target:
        run = start_tracing(hotprobe, target.pid, "--summary")
        wait_for_switch(target, "on")
        run.interrupt(signal.SIGKILL, status=-signal.SIGKILL)
        ask(target, "repeat 1000000")  # fills the ring
        wait_for_switch(target, "off")
        (file,) = php_extension.files_of(target.pid)
        wait_until(lambda: file.stat().st_blocks * 512 <= 8192, "the ring's memory to be given back")

        run = start_tracing(hotprobe, target.pid, "price", "--summary", "--json")
        wait_for_switch(target, "on")
        ask(target, "repeat 7")
        summary = run.interrupt().json
        assert (summary["calls"], summary["dropped"]) == (7, 0)


def test_switching_does_not_cut_a_sleep_short(hotprobe):
    with start(COMMANDS, php.DEBIAN, "plain") as target:
        target.send("nap 1000")
        hotprobe("trace", target.pid, "-d", "100ms")
        assert target.stdout.next() == "done\n"


def test_the_file_cannot_be_truncated_and_is_not_passed_to_other_programs():
    with start(COMMANDS, php.DEBIAN, "plain") as target:
        (file,) = php_extension.files_of(target.pid)
        with pytest.raises(PermissionError):
            file.open("wb")
        assert int(procfs.fields(target.pid, f"fdinfo/{file.name}")["flags"], 8) & 0o2000000  # O_CLOEXEC


@pytest.mark.parametrize(
    "version, ini, way",
    [
        (php.DEBIAN, {}, "execute functions"),
        (php.DEBIAN, {**php.JIT, "opcache.jit": "off"}, "observer"),  # a script can still turn it on
        (php.DEBIAN, {**php.JIT, "opcache.jit": "disable"}, "execute functions"),
        ("8.5", {}, "execute functions"),
        ("8.5", {"opcache.jit": "tracing"}, "observer"),
    ],
)
def test_it_replaces_the_execute_functions_only_where_the_jit_cannot_run(version, ini, way):
    words = [php.binary(version), *php.options(version, True, {**loaded(version), **ini}), "--ri", "hotprobe"]
    assert way in subprocess.check_output(words, text=True)


def test_make_builds_it_and_says_how_to_install_it():
    make = ["make", "-s", "-C", tools.ROOT, "php-extension"]
    assert "extension=hotprobe.so" in subprocess.check_output(
        [*make, f"PHP_CONFIG={php.php_config()}"], text=True
    )
    assert "libstdc++" not in subprocess.check_output(["ldd", tools.BUILD / "php/hotprobe.so"], text=True)
    refused = subprocess.run([*make, "PHP_CONFIG=/no/php-config"], capture_output=True, text=True)
    assert refused.returncode != 0 and "there is no /no/php-config" in refused.stderr


@pytest.mark.parametrize(
    "version", ["7.4", "8.5", *(pytest.param(each, marks=pytest.mark.full) for each in ("8.0", "8.1", "8.4"))]
)
def test_calls_between_preloaded_functions_are_seen(hotprobe, tmp_path, version):
    library = tools.public(php.SCRIPTS) / "trace/site/library.php"
    ini = {**loaded(version), "opcache.preload": library, "opcache.preload_user": "www-data"}
    main = tmp_path / "main.php"
    main.write_text('<?php echo "ready\\n"; while (true) { sum_of_squares(2); usleep(1000); }')
    with php.Script(main, version=version, opcache=True, ini=ini) as target:
        assert hotprobe("trace", target.pid, "square", "-n", 4, "-d", "60s").stdout.count("< square") == 4


def test_user_code_inside_the_compiler_may_recurse(cleanup):
    target = cleanup.enter_context(php.Script("inside_compiler.php", ini=loaded(php.DEBIAN), ready=False))
    assert target.stdout.text(wait_for_end=30).split() == ["200000", "200000"]
