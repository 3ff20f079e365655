"""A real MonoVM, on a diagnostic port."""

import json

import pytest
from rig import tools
from rig.child import wait_until
from rig.monovm import MonoVm, diagnostics, sampling


@pytest.fixture
def port():
    return tools.scratch() / "port"


@pytest.fixture
def phone(cleanup, port):
    return lambda *commands, env=None: cleanup.enter_context(MonoVm(port, *commands, env=env))


def await_notice(run, start):
    while (line := run.stderr.next()) is not None:
        if line.startswith(start):
            return run
    raise AssertionError(f"hotprobe ended early:\n{run.stderr.text()}")


def setting_for(hotprobe, callspec):
    return hotprobe("trace", "--callspec", callspec, "--json").json


def tree_of(output):
    """One line for each call, in the order in which they end."""
    ends = [line for line in map(json.loads, output.splitlines()) if line["type"] == "exit"]
    return [
        " " * end["depth"] + end["name"].split(".")[-1] + "!" * (end["outcome"] == "threw") for end in ends
    ]


def test_calls_are_shown_as_they_happen_with_methods_from_before(hotprobe, phone, port):
    app = phone("checkout", env=setting_for(hotprobe, "N:Phone.Shop"))
    run = await_notice(hotprobe.start("trace", "--diagnostic-port", port), "Tracing")
    app.run("checkout", "decline")
    wait_until(lambda: "< Phone.Shop.Payment.Pay" in run.stdout.text(), "the calls")
    result = run.interrupt()
    assert result.stdout.count("      > Phone.Shop.Cart.Price\n") == 6
    assert "< Phone.Shop.Payment.Charge threw System.InvalidOperationException: declined" in result.stdout
    assert result.stderr.endswith("14 calls, 0 dropped.\n") and "warning" not in result.stderr
    app.run("checkout")


@pytest.mark.parametrize(
    "callspec, tree",
    [
        ("N:Phone.Shop", ["  Charge!", "  Release", " Authorize!", " Apologize", "Pay"]),
        ("N:Phone.Shop,-M:Payment:Pay", [" Charge!", " Release", "Authorize!", "Apologize"]),
        ("M:Payment:Charge", ["Charge!"]),
    ],
)
def test_an_exception_ends_the_calls_that_it_leaves(hotprobe, phone, port, callspec, tree):
    app = phone(env=setting_for(hotprobe, callspec))
    run = await_notice(hotprobe.start("trace", "--diagnostic-port", port, "--json"), "Tracing")
    app.run("decline 2")
    assert tree_of(run.interrupt().stdout) == tree * 2


def test_an_app_without_the_setting_is_told_what_it_needs(hotprobe, phone, port):
    phone()
    result = hotprobe("trace", "--diagnostic-port", port, "--callspec", "Phone", "-d", "200ms")
    assert "profiler sent nothing" in result.stderr
    assert "--diagnostic-mono-profiler-callspec=Phone" in result.stderr


def test_an_app_that_dies_leaves_its_calls(hotprobe, phone, port):
    app = phone(env=diagnostics(callspec="Phone"))
    run = await_notice(hotprobe.start("trace", "--diagnostic-port", port, "Checkout"), "Tracing")
    app.run("checkout")
    wait_until(lambda: "< Phone.Shop.Cart.Checkout" in run.stdout.text(), "the call")
    app.close()
    result = run.finish()
    assert "incomplete" in result.stderr and "1 call," in result.stderr


def test_coreclr_is_told_apart(hotprobe, workload):
    socket = workload().diagnostics_socket()
    assert "is CoreCLR" in hotprobe("trace", "--diagnostic-port", f"{socket},connect", status=1).stderr


def stacks_of(hotprobe, file, event):
    hotprobe("convert", file, "out.folded", "-e", event)
    lines = (hotprobe.folder / "out.folded").read_text().splitlines()
    return [(stack, int(weight)) for stack, weight in (line.rsplit(" ", 1) for line in lines)]


def weight_of(stacks, end):
    return sum(weight for stack, weight in stacks if stack.endswith(end))


def test_collect_takes_profiles_by_name(hotprobe, phone, port):
    app = phone(env=diagnostics(callspec="N:Phone.Shop"))
    options = ("--profile", "mono-calls,mono-startup", "-o", "a.nettrace")
    run = await_notice(hotprobe.start("collect", "--diagnostic-port", port, *options), "Collecting")
    app.run("recurse", "tail")
    assert "must have started with MONO_DIAGNOSTICS=" in run.interrupt().stderr
    rows = hotprobe("trace", "a.nettrace", "Fibonacci", "--summary", "--json").json["rows"]
    assert [row["calls"] for row in rows] == [177]
    steps = hotprobe("report", "a.nettrace", "--view", "startup", "--json").json["rows"]
    (load,) = (step for step in steps if step["name"] == "System.Reflection.Emit")
    assert load["count"] == 1 and load["time_ns"] > 0


def test_collect_takes_keywords_by_name(hotprobe, phone, port):
    phone(env=diagnostics())
    options = ("--diagnostic-port", port, "-d", "100ms", "--rundown=false", "-o", "a.nettrace", "--providers")
    (provider,) = hotprobe("collect", *options, "mono:gc+handles", "--json").json["providers"]
    assert (provider["name"], provider["keywords"]) == ("Microsoft-DotNETRuntimeMonoProfiler", "0x3")
    assert "finalization" in hotprobe("collect", *options, "mono:finalisers", status=2).stderr


def recording(hotprobe, port, *options):
    return hotprobe.start("record", "--diagnostic-port", port, "-d", "30m", "-o", "a.hotprobe", *options)


def test_record_gets_allocations_of_types_from_before_and_collections(hotprobe, phone, port):
    app = phone("leak", env=diagnostics("alloc"))
    run = await_notice(recording(hotprobe, port, "-e", "alloc,gc"), "Sampling")
    app.run("leak 50", "gc")
    run.interrupt()
    assert weight_of(stacks_of(hotprobe, "a.hotprobe", "alloc"), ";Phone.Memory.LeakyPage") == 50 * 16
    collections = hotprobe("report", "a.hotprobe", "--view", "gc", "--json").json["collections"]
    assert sorted(each["reason"] for each in collections) == ["heap dump", "major"]


def test_record_suggests_a_callspec_and_explains_missing_allocations(hotprobe, phone, port):
    app = phone("checkout", env=sampling("N:Phone.Shop"))
    run = await_notice(recording(hotprobe, port, "-e", "wall,alloc"), "Sampling")
    app.run("spin 300")
    result = run.interrupt()
    assert "M:Cart:Checkout" in result.text
    assert "MONO_DIAGNOSTICS=--diagnostic-mono-profiler=alloc" in result.text


def test_the_file_of_an_app_that_never_shuts_down(hotprobe, tmp_path):
    session = {
        "DOTNET_EnableEventPipe": "1",
        "DOTNET_EventPipeOutputStreaming": "1",
        "DOTNET_EventPipeOutputPath": "app.nettrace",
        "DOTNET_EventPipeConfig": "Microsoft-DotNETRuntimeMonoProfiler:0x40020000018:5",
    }

    def checkouts():
        app.run(f"save {tmp_path}/app.nettrace")
        result = hotprobe("trace", "app.nettrace", "Checkout", "--summary", "--json", status=None)
        return result.status == 0 and result.json["calls"] == 3 and result

    with MonoVm(None, "checkout 3", env=session | diagnostics(callspec="N:Phone.Shop")) as app:
        assert "incomplete" in wait_until(checkouts, "the calls to be written", step=0.2).stderr
