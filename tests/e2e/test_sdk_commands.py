"""`dotnet run` and `dotnet watch` lead to the application, and not to the SDK."""

import contextlib
import os
import signal

import pytest
from rig import tools
from rig.child import Child
from rig.eventpipe import await_line
from rig.judge import judge

PROJECT = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>
<OutputType>Exe</OutputType><NuGetAudit>false</NuGetAudit>
<TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework></PropertyGroup></Project>"""
PROGRAM = """class Till {
  static void Main() { System.Console.WriteLine("open " + System.Environment.ProcessId); Count(); }
  static void Count() {
    for (var end = System.DateTime.UtcNow.AddSeconds(50); System.DateTime.UtcNow < end;) { }
  }
}"""
VERBS = ["run", pytest.param("watch", marks=pytest.mark.full)]


@pytest.fixture(scope="module")
def dotnet():
    folder = tools.scratch()
    (folder / "Till.csproj").write_text(PROJECT)
    (folder / "Till.cs").write_text(PROGRAM)
    return lambda verb: [tools.ROOT / "scripts/dotnet.sh", verb, "--project", folder / "Till.csproj"]


@pytest.mark.parametrize("verb", VERBS)
def test_record_waits_for_the_application(hotprobe, dotnet, verb):
    rows = hotprobe("record", "-d", "1s", "-o", "a.hotprobe", "--json", "--", *dotnet(verb)).json["rows"]
    assert "Till.Count" in {row["name"] for row in rows}


@pytest.mark.full
@pytest.mark.parametrize("verb", VERBS)
def test_collect_starts_the_application_suspended(hotprobe, dotnet, verb):
    result = hotprobe("collect", "-d", "1s", "-o", "a.nettrace", "--", *dotnet(verb))
    pid = pid_in(result.stdout)
    assert f"Collecting from pid {pid} " in result.stderr and judge(hotprobe.folder / "a.nettrace")["ids"]


def pid_in(text):
    return int(text.partition("open ")[2].split()[0])


@pytest.mark.full
@pytest.mark.parametrize("verb", VERBS)
def test_its_pid_means_the_application(hotprobe, dotnet, cleanup, verb):
    sdk = cleanup.enter_context(Child(["setsid", *dotnet(verb)]))

    @cleanup.callback
    def end_all():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(sdk.process.pid, signal.SIGKILL)

    pid = pid_in(await_line(sdk.stdout, "open "))
    result = hotprobe("dump", sdk.process.pid)
    assert f"which is process {pid}" in result.stderr and "Till.Count" in result.stdout
