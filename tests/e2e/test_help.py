"""--help, the man page, the reference and the completions in real shells."""

import os
import re
import shlex
import subprocess

import pytest
from rig import tools
from rig.child import wait_until
from rig.hotprobe import BINARY


def commands(hotprobe):
    listed = hotprobe("--help").stdout.partition("Subcommands:")[2].partition("\n\n")[0]
    return re.findall(r"^  (\w+)", listed, re.MULTILINE)


def offers(hotprobe, *words):
    return [line.partition("\t")[0] for line in hotprobe("complete", "--", *words).stdout.splitlines()]


def test_every_command_has_an_example(hotprobe):
    names = commands(hotprobe)
    assert {"ps", "record", "agent"} <= set(names)
    for name in names:
        assert f"hotprobe {name}" in hotprobe(name, "--help").stdout.partition("Examples:")[2], name


TAKE_TARGETS = ["why", "watch", "doctor", "record", "top", "dump", "trace", "heap", "counters", "collect"]


@pytest.mark.parametrize("command", TAKE_TARGETS)
def test_a_process_is_named_alike_in_every_command(hotprobe, command):
    no_such_pid = 2**22 + 1
    plain = hotprobe(command, no_such_pid, status=1)
    for flag in ("-p", "--pid", "--process-id"):
        assert hotprobe(command, flag, no_such_pid, status=1).stderr == plain.stderr


@pytest.mark.parametrize("command", ["record", "top", "trace"])
def test_a_rate_is_read_alike_in_every_command(hotprobe, command):
    no_such_pid = 2**22 + 1
    plain = hotprobe(command, no_such_pid, status=1)
    assert hotprobe(command, no_such_pid, "--rate", "99Hz", status=1).stderr == plain.stderr
    refused = hotprobe(command, no_such_pid, "--rate", "fast", status=2)
    assert "--rate: 'fast' is not a number from 1 to" in refused.stderr


@pytest.mark.parametrize(
    "line, message",
    [
        ("collect pod/shop", "collect cannot reach a pod"),
        ("collect 1 --startup", "--startup needs a process that has not started"),
        ("collect 1 -o - --json", "no place for --json"),
        ("collect 1 -o a.html --format speedscope", "either --format or a.html"),
        ("record 1 --device-port 9001", "go with android/PACKAGE"),
        ("top android/com.example.shop", "cannot reach a device"),
        ("doctor -- dotnet Shop.dll", "doctor needs a process that is running"),
        ("heap 1 -n 5", "for rows write --limit"),
        ("counters 1 --json --format csv", "either --json or --format csv"),
        ("report a --view events --endpoint /cart", "do not go with the view events"),
        ("report a --view stacks -e exception", "use --callers METHOD"),
        ("convert a b.html -o c.html", "either OUT or -o"),
    ],
)
def test_what_would_be_ignored_is_refused(hotprobe, line, message, tmp_path):
    assert message in hotprobe(*line.split(), status=2).stderr
    assert not list(tmp_path.glob("[a-]*"))


def test_the_reference_is_current(hotprobe):
    written = (tools.ROOT / "docs/reference.md").read_text()
    assert hotprobe("manual", "--markdown").stdout == written, "run make reference"


def test_the_man_page_has_every_flag_and_example_as_it_is_typed(hotprobe):
    page = subprocess.run(
        [tools.program("groff"), "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n"],
        input=hotprobe("manual").stdout,
        capture_output=True,
        text=True,
    )
    assert (page.returncode, page.stderr) == (0, "")
    for name in commands(hotprobe):
        flags, _, examples = hotprobe(name, "--help").stdout.partition("Examples:")
        for text in [*re.findall(r"--[a-z][\w-]+", flags), *examples.strip().splitlines()]:
            assert text == "--help" or text.strip() in page.stdout, (name, text)


@pytest.mark.parametrize(
    "words, expected",
    [
        (["re"], ["record", "report"]),
        (["help", "do"], ["doctor"]),
        (["record", "--eng"], ["--engine"]),
        (["status", "--ar"], ["--args"]),
        (["record", "1", "-e", "cpu,w"], ["cpu,wall"]),
        (["report", "a", "--view", "=", "st"], ["stacks", "startup"]),
        (["report", "a", "--view=g"], ["--view=gc"]),
        (["agent", "--json", ""], ["status", "check"]),
        (["record", "-o", ""], []),
        (["report", ""], []),
        (["record", "--", "--"], []),
        (["manu"], []),
        (["nonsense", "-"], []),
        ([], []),
    ],
)
def test_what_is_offered(hotprobe, words, expected):
    assert offers(hotprobe, *words) == expected


def test_running_targets_are_offered_unless_a_shell_would_read_their_names(
    hotprobe, workload, cleanup, tmp_path
):
    script = tmp_path / "$(touch hacked)\t.php"
    script.write_text("<?php echo 'ready', PHP_EOL; fgets(STDIN);")
    odd = cleanup.enter_context(
        subprocess.Popen([tools.program("php"), script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    )
    odd.stdout.readline()
    target = workload("sleepers 1")
    words = offers(hotprobe, "record", "-d", "5s", "")
    assert {str(target.pid), str(odd.pid), "name/Workloads"} <= set(words)
    assert not [word for word in words if "hacked" in word]


SHELLS = {
    "bash": ("bash --norc", "source <(hotprobe completion bash)"),
    "zsh": ("zsh -f", "autoload -U compinit; compinit -uD; source <(hotprobe completion zsh)"),
    "fish": ("fish --no-config", "set fish_autosuggestion_enabled 0; hotprobe completion fish | source"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_in_a_shell(shell, cleanup, tmp_path):
    start, setup = SHELLS[shell]
    tools.program(shell)
    (tmp_path / "monday.hotprobe").touch()
    environment = {"PATH": f"{BINARY.parent}:{os.environ['PATH']}", "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    server = [tools.program("tmux"), "-S", tools.scratch() / "tmux"]

    def tmux(*words):
        return subprocess.check_output([*server, *words], env=environment, cwd=tmp_path, text=True)

    def type_until(keys, shown):
        tmux("send-keys", "--", *keys)
        wait_until(lambda: shown in tmux("capture-pane", "-p"), f"{shell} to show {shown}")

    tmux("new-session", "-d", "-x", "200", *shlex.split(start))
    cleanup.callback(tmux, "kill-server")
    type_until([f"{setup}; echo set''up done", "Enter"], "setup done")
    type_until(["hotprobe repo", "Tab"], "hotprobe report")
    type_until(["mon", "Tab"], "report monday.hotprobe")
    type_until(["--vi", "Tab"], "monday.hotprobe --view")
    type_until(["life", "Tab"], "--view lifecycle")
    type_until(["C-u", "hotprobe report --server http://localhost:7070 --event al", "Tab"], "--event alloc")
