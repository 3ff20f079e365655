"""top, in a real terminal and in a pipe."""

import json
import os
import re
import shlex
import signal
import subprocess

import pytest
from rig import tools
from rig.child import wait_until
from rig.hotprobe import BINARY

BURN = "Workloads.Cpu.Burn"


class Tmux:
    """A tmux server of its own, whose one window runs top and then says how top left the terminal."""

    def __init__(self, hotprobe, pid):
        self._folder = tools.scratch()
        top = shlex.join(map(str, [BINARY, "top", pid, "--interval", "200ms"]))
        script = f"""
            modes=$(stty -g); trap : INT QUIT; ulimit -c 0
            HOTPROBE_STATE_DIR={hotprobe.state} sh -c 'echo $$ >{self._folder}/pid; exec "$@"' sh {top}
            status=$?; [ "$modes" = "$(stty -g)" ] && echo "restored, status $status"; read -r _"""
        self("new-session", "-d", "-x", 120, "-y", 30, "sh", "-c", script)

    def __call__(self, *arguments):
        command = [
            tools.program("tmux"),
            "-u",
            "-f",
            os.devnull,
            "-S",
            self._folder / "socket",
            *map(str, arguments),
        ]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def wait_for(self, condition):
        """Returns the first screen that has the text, or meets the condition."""
        shows = condition if callable(condition) else lambda screen: condition in screen
        return wait_until(
            lambda: shows(screen := self("capture-pane", "-p")) and screen, repr(condition), step=0.05
        )

    def signal(self, number):
        os.kill(int((self._folder / "pid").read_text()), number)

    def assert_restored(self, status):
        self.wait_for(f"restored, status {status}")
        assert self("display-message", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}").split() == [
            "0",
            "1",
            "1",
        ]


@pytest.fixture
def top(hotprobe, cleanup):
    def start(target):
        tmux = Tmux(hotprobe, target.pid)
        cleanup.callback(tmux, "kill-server")
        tmux.wait_for(BURN)
        return tmux

    return start


def samples(screen):
    found = re.search(r"cpu: ([\d,]+) sample", screen)
    return int(found[1].replace(",", "")) if found else 0


@pytest.mark.full
def test_keys_and_resizing(workload, top):
    target = workload("spin", "sleepers 2")
    tmux = top(target)
    tmux.wait_for("spinner-0")
    for key, expected in (
        ("s", "by total time"),
        ("s", "by self time"),
        ("w", "Thread.Sleep"),
        ("w", "cpu:"),
    ):
        tmux("send-keys", key)
        tmux.wait_for(expected)

    tmux.wait_for(lambda screen: samples(screen) > 100)
    tmux("send-keys", "p")
    paused = samples(tmux.wait_for("PAUSED"))
    target.wait_for_cpu(0.6)
    assert samples(tmux.wait_for("PAUSED")) == paused
    tmux("send-keys", "p")
    tmux.wait_for(lambda screen: samples(screen) > paused)
    tmux("send-keys", "r")
    tmux.wait_for(lambda screen: 0 < samples(screen) < paused)

    tmux("resize-window", "-x", 64, "-y", 18)
    tmux.wait_for(
        lambda screen: "quit" in screen and "…" in screen and "Burn" in screen and "spinner-0" in screen
    )
    tmux("resize-window", "-x", 200, "-y", 30)
    tmux("send-keys", "t")
    tmux.wait_for(lambda screen: "sleeper-1" in screen and "Methods" not in screen)
    tmux("send-keys", "q")
    tmux.assert_restored(0)
    tmux.wait_for("verified clean")
    target.assert_as_it_was()


@pytest.mark.full
@pytest.mark.parametrize("end", ["Ctrl-C", "SIGTERM", "SIGQUIT", "the target exits"])
def test_the_terminal_is_restored(workload, top, end):
    target = workload("spin")
    tmux = top(target)
    if end == "Ctrl-C":
        tmux("send-keys", "C-c")
    elif end == "the target exits":
        target.close()
    else:
        tmux.signal(getattr(signal, end))
    tmux.assert_restored(128 + signal.SIGQUIT if end == "SIGQUIT" else 0)


def test_a_pipe_gets_plain_blocks(hotprobe, workload):
    run = hotprobe.start("top", workload("spin").pid, "--interval", "200ms")
    wait_until(
        lambda: run.stdout.text().count("Methods by self time") >= 2 and BURN in run.stdout.text(), "blocks"
    )
    assert "\x1b" not in run.interrupt().text


def test_json_has_a_line_for_each_interval_and_ends_with_the_duration(hotprobe, workload):
    target = workload("spin")
    printed = hotprobe("top", target.pid, "--json", "-d", "1s", "--interval", "300ms").stdout
    updates = [json.loads(line) for line in printed.splitlines()]
    assert len(updates) >= 2 and updates[-1]["quality"]["cleanup"] == "verified"
    assert updates[1]["start_ns"] == updates[0]["start_ns"] + updates[0]["duration_ns"]
    assert any(row["name"] == BURN for update in updates for row in update["rows"])
    assert updates[0]["threads"][0]["name"] == "spinner-0"
    target.assert_as_it_was()
