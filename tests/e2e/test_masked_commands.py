"""A password in a command line is in nothing that hotprobe shows or saves."""

import gzip

from rig import php
from rig.stand_ins import Receiver
from rig.recording import Chunk, Run, encode

SECRETS = [
    "--db-password",
    "hunter-1",
    "pgsql://shop:hunter-2@db/shop",
    "--db=Host=db;Pwd=hunter-3;Pooling=true",
]


def test_no_command_shows_or_saves_it(hotprobe, tmp_path):
    files = ["r.hotprobe", "r.trace.json", "r.speedscope.json", "r.pprof"]
    with php.Script("split.php", *SECRETS) as target:
        runs = [
            hotprobe("ps"),
            hotprobe("ps", "--json"),
            hotprobe("doctor", target.pid),
            hotprobe("dump", target.pid),
            hotprobe("complete", "--", "record", ""),
            hotprobe("record", target.pid, "-d", "0.3", *(f"-o{file}" for file in files)),
        ]
    texts = [run.stdout + run.stderr for run in runs]
    texts += [(tmp_path / file).read_text() for file in files[1:3]]
    texts.append(gzip.decompress((tmp_path / "r.pprof").read_bytes()).decode(errors="replace"))
    assert [text for text in texts if "hunter" in text] == []
    command = hotprobe("report", "r.hotprobe", "--json").json["process"]["command"]
    assert command.endswith("--db-password *** pgsql://shop:***@db/shop --db=Host=db;Pwd=***;Pooling=true")


def test_a_trace_and_an_older_recording_do_not_show_it(hotprobe, workload, tmp_path):
    target = workload("ping --token=hunter-4")
    collected = hotprobe("collect", target.pid, "-d", "0.3", "-o", "t.nettrace")
    assert "hunter" not in collected.stdout + collected.stderr
    (tmp_path / "old.hotprobe").write_bytes(encode(Chunk(1, [Run("A.B")], command="Shop --token=hunter-5")))
    for file in ("t.nettrace", "old.hotprobe"):
        assert "--token=***" in hotprobe("report", file, "--json").json["process"]["command"]
    events = hotprobe("report", "t.nettrace", "--list", "-e", "ProcessInfo").stdout
    assert "--token=***" in events and "hunter" not in events


def test_a_converted_recording_has_folded_paths(hotprobe, tmp_path):
    request = Run("A.B", labels={"method": "GET", "path": "/reset/9f8e7d6c5b4a39281706"})
    (tmp_path / "old.hotprobe").write_bytes(encode(Chunk(1, [request])))
    hotprobe("convert", "old.hotprobe", "new.hotprobe")
    (row,) = hotprobe("report", "new.hotprobe", "--view", "endpoints", "--json").json["rows"]
    assert row["name"] == "GET /reset/{id}"


def test_an_older_recording_is_not_uploaded_as_it_is(hotprobe, tmp_path):
    (tmp_path / "old.hotprobe").write_bytes(encode(Chunk(1, [Run("A.B")], command="Shop --token=hunter-6")))
    with Receiver() as receiver:
        hotprobe("upload", "old.hotprobe", "--server", receiver.url, "--service", "shop")
    (sent,) = receiver.accepted
    assert b"hunter" not in sent.body
