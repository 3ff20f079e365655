"""MonoVM's traces: those of tests/fixtures/mono, and synthesised ones for what that runtime cannot do."""

import contextlib
import gzip
import json
import struct

import pytest
from rig import tools
from rig.mono_stream import ENTER, EXCEPTION_LEAVE, LEAVE, MAIN, PROFILER, RUNTIME, SAMPLER, TAG
from rig.mono_stream import TAIL_CALL, WORKER, Stream, ids, text

REAL = tools.ROOT / "tests/fixtures/mono"
CALLS = REAL / "calls.nettrace.gz"


@pytest.fixture
def synthesised(tmp_path):
    """`with synthesised() as stream` writes made.nettrace."""

    @contextlib.contextmanager
    def write(major=8):
        with (tmp_path / "made.nettrace").open("wb") as file:
            stream = Stream(file)
            yield stream
            stream.finish(major)

    return write


def folded(hotprobe, trace, event="wall"):
    hotprobe("convert", trace, "out.folded", "-e", event)
    lines = (hotprobe.folder / "out.folded").read_text().splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def calls_by_name(summary):
    return {row["name"].removeprefix("Phone.Shop."): row["calls"] for row in summary["rows"]}


def test_real_calls_are_counted_exactly(hotprobe):
    summary = hotprobe("trace", CALLS, "--summary", "--json").json
    counts = calls_by_name(summary)
    assert [counts[f"Cart.{name}"] for name in ("Checkout", "Total", "Price", "Fibonacci")] == [2, 4, 12, 177]
    threw = {row["name"] for row in summary["rows"] if row["threw"]}
    assert threw == {"Phone.Shop.Payment.Charge", "Phone.Shop.Payment.Authorize"}


def test_patterns_and_limits_select_calls_of_a_file(hotprobe):
    def counts(*arguments):
        return calls_by_name(hotprobe("trace", CALLS, *arguments, "--summary", "--json").json)

    assert counts("Cart.Total", "Charge") == {"Cart.Total": 4, "Payment.Charge": 1}
    assert set(counts("--class", "TailCalls")) == {"TailCalls.Run", "TailCalls.Land"}
    assert counts("Cart", "--depth", 1) == {"Cart.Checkout": 2, "Cart.Fibonacci": 1}
    assert counts("-n", 3) == {"Cart.Price": 3}
    assert "no call matched" in hotprobe("trace", CALLS, "Nothing").stderr


def test_trace_and_convert_make_the_same_tree(hotprobe):
    hotprobe("trace", CALLS, "-o", "saved.hotprobe", "-o", "saved.html")
    tree = folded(hotprobe, CALLS)
    assert tree == folded(hotprobe, "saved.hotprobe")
    assert "Phone.Shop.Payment.Pay;Phone.Shop.Payment.Authorize;Phone.Shop.Payment.Release" in tree
    hotprobe("convert", CALLS, "out.trace.json")
    events = json.loads((hotprobe.folder / "out.trace.json").read_text())["traceEvents"]
    assert (
        sum(
            event["name"] == "Phone.Shop.Cart.Fibonacci" and "activity" not in event["args"]
            for event in events
        )
        == 177
    )


def test_a_cut_file_gives_the_calls_that_it_has(hotprobe, tmp_path):
    whole = gzip.decompress(CALLS.read_bytes())
    (tmp_path / "cut.nettrace").write_bytes(whole[: len(whole) * 2 // 3])
    result = hotprobe("trace", "cut.nettrace", "--summary", "--json")
    assert "incomplete" in result.stderr
    assert calls_by_name(result.json)["Cart.Price"] == 12


def test_what_trace_cannot_use_is_named(hotprobe, tmp_path):
    assert "--profile mono-calls" in hotprobe("trace", REAL / "alloc.nettrace.gz", status=1).stderr
    assert "No such file" in hotprobe("trace", "missing.nettrace", status=1).stderr
    (tmp_path / "text").write_text("hello, this is no trace at all, though it is long enough")
    assert "nettrace" in hotprobe("trace", "text", status=1).stderr
    assert "PATTERN" in hotprobe("trace", CALLS, "--callspec", "Phone", status=2).stderr
    assert "wildcard" in hotprobe("trace", "--callspec", "N:Phone.*", status=2).stderr


def test_a_callspec_alone_gives_the_setting(hotprobe):
    result = hotprobe("trace", "--callspec", "Phone, -T:Phone.Program")
    options = (
        "--diagnostic-mono-profiler=exception --diagnostic-mono-profiler-callspec=Phone,-T:Phone.Program"
    )
    assert result.stdout == f"MONO_DIAGNOSTICS={options}\n"
    assert ".NET 8 and 9" in result.stderr


def test_real_allocations_have_types_and_stacks(hotprobe):
    stacks = folded(hotprobe, REAL / "alloc.nettrace.gz", "alloc")
    assert stacks["[no managed frames];Phone.Memory.Scrap"] == 100 * 32  # the interpreter gives no stack
    assert any("Pages.PinAndFree;System.Runtime.InteropServices.GCHandle.Alloc;" in each for each in stacks)


def test_an_allocation_is_named_by_a_later_dump(hotprobe, synthesised):
    with synthesised() as stream:
        for ms in (1, 2):
            stream.event(ms, 39, ids(TAG + 8, TAG + 16, 40), WORKER, ["Shop.Cart::Add", "Shop.Page::Tap"])
        stream.event(3, 63, ids(TAG + 8, TAG + 24, 0) + text("Shop.Item"))
    assert folded(hotprobe, "made.nettrace", "alloc") == {"Shop.Page.Tap;Shop.Cart.Add;Shop.Item": 80}


def test_a_real_sampled_profile_suggests_a_callspec(hotprobe):
    assert "M:Cart:Price" in hotprobe("report", REAL / "samples.nettrace.gz").text


def test_every_real_event_has_a_name_and_fields(hotprobe):
    last = {}
    for name in ("alloc", "heap-profiler"):
        listed = hotprobe("report", REAL / f"{name}.nettrace.gz", "--view", "events", "--list", "--json").json
        for event in listed["events"]:
            if event["name"].startswith(PROFILER):
                assert "payload" not in event, event
                last[event["name"].split("/")[-1]] = event["fields"]
    assert last["GCHandleDeleted"]["Kind"] == "pinned"
    assert last["ExceptionClause"]["Kind"] == "catch"
    assert last["GCEvent"] == {"Phase": "unlocked", "Generation": 1}
    assert set(last["GCRoots"]["Roots"][0]) == {"Object", "Slot"}
    assert {"GCFinalizingObject", "GCRootRegister", "GCHeapDumpObjectReference"} <= set(last)


def test_real_compilations_and_collections_are_timed(hotprobe):
    steps = hotprobe("report", REAL / "alloc.nettrace.gz", "--view", "startup", "--json").json["rows"]
    times = {step["name"]: step["time_ns"] for step in steps}
    assert times["Phone.Memory.Pages.MakeGarbage"] > 0 and times["Phone.Memory.Scrap"] > 0
    collections = hotprobe("report", REAL / "alloc.nettrace.gz", "--view", "gc", "--json").json["collections"]
    assert [each["reason"] for each in collections] == ["major", "major"]


def test_threads_tail_calls_exceptions_and_losses(hotprobe, synthesised):
    with synthesised() as stream:
        stream.event(0, 61, ids(WORKER) + text("worker \x1b[31m"))
        stream.call(1, LEAVE, "Shop.App::Before")
        stream.call(2, ENTER, "Shop.Page.<LoadAsync>d__3::MoveNext")
        stream.call(3, ENTER, "Shop.Cache<T_REF>::Get", WORKER)
        stream.call(4, ENTER, "Shop.Page::Jump")
        stream.call(6, TAIL_CALL, "Shop.Page::Jump")
        stream.call(6, ENTER, "Shop.Page::Fail")
        stream.lose(10, WORKER)
        stream.call(7, ENTER, "Shop.Cache<T_REF>::Fill", WORKER)
        stream.call(9, EXCEPTION_LEAVE, "Shop.Page::Fail")
        stream.call(12, LEAVE, "Shop.Page.<LoadAsync>d__3::MoveNext")
    result = hotprobe("trace", "made.nettrace", "--json")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    exits = [line for line in lines if line["type"] == "exit"]
    ends = [(end["name"], end["outcome"], end.get("at_least_ns", end["self_ns"]) / 1e6) for end in exits]
    assert ends == [
        ("Shop.Page.Jump", "tail-called", 2),
        ("Shop.Cache<T>.Get", "unfinished", 0),
        ("Shop.Page.Fail", "threw", 3),
        ("Shop.Page.LoadAsync", "returned", 5),
        ("Shop.Cache<T>.Fill", "unfinished", 5),
    ]
    assert "5 dropped" in result.stderr and "began before the trace" in result.stderr
    threads = hotprobe("report", "made.nettrace", "--view", "threads").stdout
    assert r"worker \x1b[31m" in threads


def test_without_rundown_calls_keep_their_ids(hotprobe, synthesised):
    with synthesised(major=None) as stream:
        stream.event(0, 62, ids(stream.method("A::New")) + text("A") + text("New") + text("void()"))
        stream.repeat([(ENTER, "A::New"), (ENTER, "A::Old"), (LEAVE, "A::Old"), (LEAVE, "A::New")], 3, [MAIN])
    assert folded(hotprobe, "made.nettrace") == {
        "A.New": 6,
        f"A.New;[method {stream.method('A::Old'):#x}]": 3,
    }
    assert "no rundown" in hotprobe("report", "made.nettrace").text


def test_only_a_stop_that_collects_is_a_gc_pause(hotprobe, synthesised):
    with synthesised() as stream:
        for start, generation, held_back in ((10, 0, (7, 0, 5, 8)), (20, 0, (7, 8)), (30, 1, (7, 0, 5, 8))):
            for ms, phases in (
                (start, (6,)),
                (start + 1, (10,)),
                (start + 4, (*held_back, 9)),
                (start + 5, (11,)),
            ):
                for phase in phases:
                    stream.event(ms, 38, struct.pack("<BI", phase, generation))
    collections = hotprobe("report", "made.nettrace", "--view", "gc", "--json").json["collections"]
    assert [(each["reason"], each["pause_ns"]) for each in collections] == [("nursery", 3e6), ("major", 3e6)]


def test_locks_and_samples_of_a_phone(hotprobe, synthesised):
    with synthesised(major=9) as stream:
        stream.event(1, 54, ids(TAG), WORKER, ["Shop.Cart::Add", "Shop.Page::Tap"])
        stream.event(6, 56, ids(TAG), WORKER)
        for ms in range(10, 20):
            stream.event(ms, 0, struct.pack("<I", 2), MAIN, ["Shop.Cart::Total", "Shop.Page::Tap"], SAMPLER)
            stream.event(ms, 0, struct.pack("<I", 1), WORKER, provider=SAMPLER)
    assert folded(hotprobe, "made.nettrace", "lock") == {"Shop.Page.Tap;Shop.Cart.Add": 5000}
    assert folded(hotprobe, "made.nettrace")["Shop.Page.Tap;Shop.Cart.Total"] == 10_000
    report = hotprobe("report", "made.nettrace").text
    assert "--callspec 'M:Cart:Total,M:Page:Tap'" in report and ".NET 9, whose MonoVM crashes" in report


def test_the_runtime_providers_contention_has_no_duration(hotprobe, synthesised):
    with synthesised() as stream:
        stream.event(1, 81, struct.pack("<BH", 0, 9), WORKER, ["Shop.Cart::Add"], RUNTIME)
        stream.event(1, 54, ids(TAG), WORKER, ["Shop.Cart::Add"])
        stream.event(4, 91, struct.pack("<BH", 0, 9), WORKER, ["Shop.Cart::Add"], RUNTIME)
        stream.event(4, 56, ids(TAG), WORKER)
    assert list(folded(hotprobe, "made.nettrace", "lock").values()) == [3000]
