"""PHP stacks against PHP's own backtrace, and the names of code that has none."""

import json
import re
import shutil

import pytest
from rig import php, procfs, tools
from rig.child import wait_until
from rig.php_extension import loaded, start_tracing
from rig.profile import Capture

VERSIONS = [*php.QUICK_VERSIONS, *(pytest.param(each, marks=pytest.mark.full) for each in php.FULL_VERSIONS)]
INCLUSIONS = {"include", "include_once", "require", "require_once", "eval"}
# debug_backtrace lists these to carry a line or a boundary. They are no code.
NOT_CALLS = {"[constant expression]", "{fiber}", "unknown"}


def frames_in(hotprobe, pid, leaf, *options):
    def frames_if_there():
        (group,) = hotprobe("dump", pid, "--json", *options).json["groups"]
        return leaf in [frame["name"] for frame in group["frames"]] and group["frames"]

    return wait_until(frames_if_there, f"the script to be in {leaf}")


def kind_of(class_name, function):
    """What PHP's names and ours have in common."""
    if function in INCLUSIONS or function.startswith(("{file:", "{eval:")):
        return "{file}"
    function = "{closure}" if "{closure" in function else function
    return f"{class_name.partition('@')[0]}::{function}".removeprefix("::")


def compare_with_backtrace(hotprobe, script, line):
    place, backtrace = json.loads(line)
    calls = [call for call in reversed(backtrace) if call["function"] not in NOT_CALLS]
    wait_until(lambda: procfs.read(script.pid, "syscall").startswith("0 0x0 "), "the script to read")
    (group,) = hotprobe("dump", script.pid, "--json").json["groups"]
    *frames, leaf = group["frames"]
    callers = frames if frames and frames[0]["name"] == "{main}" else [{}, *frames]
    found = [kind_of(frame["class"], frame["function"]) for frame in callers[1:]]
    expected = [kind_of(call.get("class", ""), call["function"]) for call in calls]
    assert [*found, leaf["name"]] == [*expected, "fgets"], place
    for caller, call in zip(callers, calls):
        # For a generator that waits in `yield from`, PHP before 8.4 gives the line at which it will go on.
        if "line" in caller and "line" in call and caller["name"] != "relay":
            assert (caller["file"], caller["line"]) == (call["file"], call["line"]), place
    return place, frames


@pytest.mark.full
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("opcache", [False, True])
def test_stacks_equal_debug_backtrace_in_all_that_the_engine_calls(hotprobe, cleanup, version, opcache):
    script = cleanup.enter_context(
        php.Script("engine/main.php", version=version, opcache=opcache, ready=False)
    )
    stacks = {}
    while line := script.stdout.next():
        place, stacks[place] = compare_with_backtrace(hotprobe, script, line)
        script.send("")
    assert {"__get", "a shutdown function", "an exception handler"} <= stacks.keys()
    assert ("an attribute" in stacks, "a lazy object" in stacks) == (version >= "8.1", version >= "8.4")

    lines = script.path.read_text().splitlines()
    relays = [frame["line"] for frame in stacks["yield from, three deep"] if frame["name"] == "relay"]
    assert relays == [lines.index("    yield from $values;") + 1] * 2
    anonymous = f"class@anonymous:engine/main.php:{lines.index('    (new class {') + 1}::run"
    assert stacks["an anonymous class"][-2]["name"] == anonymous


def test_a_stack_may_stand_on_the_blank_frame_that_swoole_makes(hotprobe, cleanup):
    layout = dict(
        re.findall(r"\.(\w+) = (\d+)", (tools.ROOT / f"src/php/layouts/{php.DEBIAN}.inc").read_text())
    )
    offsets = [layout[name] for name in ("executor_frame", "frame_function", "frame_caller")]
    script = cleanup.enter_context(
        php.Script("engine/coroutine.php", *offsets, ini={"extension": "ffi"}, ready=False)
    )
    _, frames = compare_with_backtrace(hotprobe, script, script.stdout.next())
    assert [frame["name"] for frame in frames] == ["handle", "stop"]


@pytest.mark.full
@pytest.mark.parametrize(
    "version, options",
    [
        ("8.5", {}),
        ("8.5", {"opcache": True}),
        ("8.5", {"opcache": True, "ini": php.JIT}),
        ("8.4", {"opcache": True}),
    ],
)
def test_a_built_in_without_a_frame_has_its_own_time_and_no_more(hotprobe, cleanup, version, options):
    script = cleanup.enter_context(php.Script("engine/frameless.php", version=version, **options))
    capture = Capture(hotprobe, script.pid, "--rate", 1000)
    script.wait_for_cpu(1)
    cpu = capture.stop().cpu
    for caller in ("text", "texts", "generator"):
        assert cpu.through(caller).share("str_replace") > 0.6, caller
    assert cpu.through("arithmetic").share("max") < 0.3


# These have the extensions that Twig needs built in. With the JIT, the tracing extension works another way.
@pytest.mark.parametrize("version, jit", [("7.4", False), ("8.5", False), ("8.5", True)])
def test_nameless_code_is_named_alike_by_all_commands_and_in_all_releases(hotprobe, cleanup, version, jit):
    lines = (php.SCRIPTS / "release/cli/console.php").read_text().splitlines()

    def at(text):
        return f"cli/console.php:{next(number for number, line in enumerate(lines, 1) if text in line)}"

    expected = [
        "{closure:src/Billing/job.php:3}",
        f"{{closure:{at('$billing(fn')}}}",
        "{closure:src/Shipping/job.php:3}",
        f"{{closure:{at('$first->run')}}}",
        f"class@anonymous:{at('$first = ')}::run",
        f"{{closure:{at('$second->run')}}}",
        f"class@anonymous:{at('$second = ')}::run",
        f"{{closure:{at('$include = ')}}}",
        "{file:src/Shipping/run.php}",
        "{eval:src/Shipping/run.php:3}",
        f"{{closure:{at('$last = ')}}}",
        "{template:templates/page.twig}::doDisplay",
        f"{{closure:{at('$sleep = ')}}}",
    ]

    def nameless(names):
        return [name for name in names if re.search("[{@]", name) and not name.startswith(("{main}", "Twig"))]

    def traced(pid, *patterns):
        run = start_tracing(hotprobe, pid, "--json", *patterns)
        names = []
        while names.count(expected[-1]) < 2:
            event = json.loads(run.stdout.next())
            names += [event["name"]] if event["type"] == "enter" else []
        run.interrupt()
        return set(nameless(names))

    releases = tools.scratch() / "releases"
    for release, extension in (("1", {}), ("2", loaded(version))):
        ini = {"display_errors": "stderr", **extension, **(php.JIT if jit else {})}
        shutil.copytree(php.SCRIPTS / "release", releases / release)
        console = releases / release / "cli/console.php"
        script = cleanup.enter_context(
            php.Script(console, "/usr/share/php/Twig/autoload.php", version=version, opcache=jit, ini=ini)
        )
        assert nameless(frame["name"] for frame in frames_in(hotprobe, script.pid, "usleep")) == expected
        recorded = hotprobe("record", script.pid, "-e", "wall", "-d", "500ms", "--json").json["rows"]
        assert set(nameless(row["name"] for row in recorded)) == set(expected)
    assert traced(script.pid) == set(expected)
    chosen = [expected[index] for index in (2, 4, 8, -1)]
    assert traced(script.pid, *chosen) == set(chosen)


def test_code_on_huge_pages_keeps_its_native_frames(hotprobe, cleanup):
    def start(huge):
        # Only a build with over 4 MiB of code is sure to span a whole huge page.
        options = {"version": "8.5", "opcache": True, "ini": {"opcache.huge_code_pages": huge}}
        pid = cleanup.enter_context(php.Script("places.php", "methods", **options)).pid
        wait_until(lambda: "nanosleep" in procfs.read(pid, "wchan"), "the script to sleep")
        return pid

    def names(pid):
        return [frame["name"] for frame in frames_in(hotprobe, pid, "sleep", "--native")]

    moved = start(1)
    mappings = [line.split() for line in procfs.read(moved, "maps").splitlines()]
    assert any("x" in words[1] and words[5:6] in ([], ["/anon_hugepage"]) for words in mappings)
    assert "execute_ex" in (expected := names(start(0)))
    assert names(moved) == expected
