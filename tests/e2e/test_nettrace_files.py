"""Public traces against their expected results, a version 6 file, archives, and files that are damaged."""

import gzip
import io
import re
import struct
import zipfile

import pytest
from rig import tools
from rig.judge import judge

CORPUS = tools.ROOT.parent / "shared/corpus"
SAMPLES = gzip.decompress((tools.ROOT / "tests/fixtures/mono/samples.nettrace.gz").read_bytes())


def corpus(name):
    if not CORPUS.is_dir():
        raise tools.Missing(f"no public corpus at {CORPUS}")
    return CORPUS / name


def report(hotprobe, path, *arguments):
    return hotprobe("report", path, *arguments, "--json").json


@pytest.mark.corpus
@pytest.mark.parametrize(
    "name",
    [
        "2.1-linux-x64-objver3.netperf",
        "2.1-linux-x64-tracelogging.netperf",
        "2.1-win-x86-objver3.netperf",
        "3.0-win-x64-objver4.nettrace",
        "5.0-win-x64-arraytypes.nettrace",
        "6.0-win-x64-executioncheckpoints.nettrace",
    ],
)
def test_counts_and_first_events_are_those_of_traceevents_baseline(hotprobe, name):
    stem = f"perfview/eventpipe-dotnetcore{name}"
    listing = report(hotprobe, corpus(f"{stem}.zip"), "--list")
    counts = {row["name"]: row["count"] for row in listing["rows"]}
    first = {event["name"]: event for event in reversed(listing["events"])}
    baseline = corpus(f"{stem}.baseline.txt").read_text("utf-8-sig")
    lines = re.findall(
        r'^(\S+?)(?:/24)?, (\d+), <Event MSec= *"([\d.]+)".*? TID= *"(\d+)"(.*)', baseline, re.M
    )
    assert lines
    for event, count, time_ms, thread, rest in lines:
        if event.endswith("/GC"):  # TraceEvent had no names for these two
            assert counts[f"{event}/IncreaseMemoryPressure"] + counts[
                f"{event}/DecreaseMemoryPressure"
            ] == int(count)
            continue
        assert counts[event] == int(count), event
        assert first[event]["time_ns"] / 1e6 == pytest.approx(float(time_ms), abs=1e-4), event
        assert first[event]["thread"] == int(thread), event
        for field, digits in re.findall(r' (\w+)="(-?[\d,]+)"', rest):
            ours = first[event]["fields"].get(field)
            theirs = int(digits.replace(",", ""))  # which shows unsigned fields as signed
            assert not isinstance(ours, int) or ours in (theirs, theirs + 2**32), (event, field)


@pytest.mark.corpus
def test_stacks_are_those_that_pyroscope_expects(hotprobe):
    stem = "dotnetdiag/dotnet-5.0-SampleProfiler-single-thread"
    hotprobe("convert", corpus(f"{stem}.golden.nettrace"), "out.folded")
    ours = dict(line.rsplit(" ", 1) for line in (hotprobe.folder / "out.folded").read_text().splitlines())
    plain = re.sub(r"mvc-hello-world!|\(.*?\)", "", corpus(f"{stem}.txt").read_text())
    expected = dict(line.rsplit(" ", 1) for line in plain.splitlines())
    assert ours.keys() == expected.keys()
    # It gives a sample the time before it, and we the time after it.
    total_us = sum(map(int, expected.values())) / 1000
    for stack, weight_ns in expected.items():
        assert int(ours[stack]) == pytest.approx(int(weight_ns) / 1000, abs=total_us / 300)


@pytest.mark.corpus
@pytest.mark.parametrize(
    "name",
    [
        "perfview/HeartRateMonitor.10068.nettrace.zip",
        "perfview/mixed_managed_external_samples.nettrace.zip",
        "perfview/only_managed_samples.nettrace.zip",
        *(f"filtrace/{name}.nettrace" for name in ("alloc", "contention", "exceptions", "jit", "threadpool")),
    ],
)
@pytest.mark.full
def test_files_without_a_baseline_agree_with_traceevent(hotprobe, name):
    path = plain = corpus(name)
    if path.suffix == ".zip":
        plain = zipfile.ZipFile(path).extract(path.stem, hotprobe.folder)
    verdict = judge(plain)
    events = report(hotprobe, path, "--view", "events")
    assert sum(row["count"] for row in events["rows"]) == sum(verdict["ids"].values())
    assert events["quality"]["unnamed"] <= events["quality"]["samples"] / 100
    for event, expected in (("alloc", verdict["allocated"]), ("exception", verdict["exceptions"])):
        if expected:
            rows = report(hotprobe, path, "-e", event)["rows"]
            assert {row["name"]: row["self"] for row in rows if row["self"]} == expected
    if verdict["stacks"]:
        assert sum(row["self_samples"] for row in report(hotprobe, path)["rows"]) == sum(
            verdict["stacks"].values()
        )
    if verdict["lock_ns"]:
        assert report(hotprobe, path, "-e", "lock")["total"] == pytest.approx(verdict["lock_ns"], rel=1e-3)
    collections = report(hotprobe, path, "--view", "gc")["collections"]
    assert [each["generation"] for each in collections] == verdict["generations"]
    assert report(hotprobe, path, "--view", "startup")["totals"]["jit"]["code_bytes"] == verdict["code_bytes"]


@pytest.mark.corpus
def test_a_trace_without_rundown_says_why_names_are_missing(hotprobe):
    path = corpus("perfview/eventpipe-dotnetcore3.0-win-x64-objver4.nettrace.zip")
    summary = report(hotprobe, path)
    assert summary["quality"]["unnamed"] > 0 and not summary["quality"]["partial"]
    assert any("no rundown" in note for note in summary["notes"])
    assert "no rundown" in hotprobe("convert", path, "out.folded").stderr


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def text(string):
    return varint(len(string)) + string.encode()


def sized(body):
    return struct.pack("<H", len(body)) + body


def version_6():
    """Two processes of a machine, as the specification lays them out. One event is lost."""

    def block(kind, body):
        return struct.pack("<I", kind << 24 | len(body)) + body

    def metadata(number, provider, event_id, name, **fields):
        described = b"".join(sized(text(field) + bytes(code)) for field, code in fields.items())
        described = struct.pack("<H", len(fields)) + described
        return sized(varint(number) + text(provider) + varint(event_id) + text(name) + described + sized(b""))

    def event(number, thread, payload, stack=0, skipped=0):
        sequences[thread] += skipped
        record = struct.pack(
            "<IIQQIIQII", number, sequences[thread], thread, thread, 0, stack, next(times), 0, len(payload)
        )
        sequences[thread] += 1
        return struct.pack("<I", len(record + payload)) + record + payload

    def symbol(thread, start, name):
        return event(
            2, thread, varint(start) + b"\1" + varint(start) + varint(start + 0xFF) + sized(name.encode())
        )

    sequences, times = {1: 1, 2: 1}, iter(range(1_000_000, 10**9, 1_000_000))
    number, chars = [21], [19, 23]
    events = [
        event(1, 1, b"\7" + sized(b"shop") + sized(b"")),
        symbol(1, 0x1000, "main"),
        symbol(1, 0x2000, "instance void [Shop] Shop.Orders::Total(int32)[OptimizedTier1]"),
        symbol(2, 0x1000, "start"),
        symbol(2, 0x2000, "compress"),
        *(event(3, 1, b"\1", stack=1) for _ in range(3)),
        event(3, 2, b"\1", stack=1, skipped=1),
        event(4, 1, sized(b"tea") + varint(5) + b"\1\2\3\1"),
    ]
    types = [
        metadata(
            1, "Universal.System", 1, "ProcessCreate", NamespaceId=number, Name=chars, NamespaceName=chars
        ),
        metadata(
            2,
            "Universal.System",
            4,
            "ProcessSymbol",
            Id=number,
            MappingId=number,
            StartAddress=number,
            EndAddress=number,
            Name=chars,
        ),
        metadata(3, "Universal.Events", 1, "cpu", Value=number),
        metadata(4, "Till", 1, "Sold", item=chars, change=[20], codes=[22, 6, 3, 0], paid=[26]),
    ]
    return b"".join(
        [
            b"Nettrace" + struct.pack("<III", 0, 6, 0),
            block(1, struct.pack("<8HqqII", 2025, 1, 3, 1, 0, 0, 0, 0, 0, 10**9, 8, 0)),
            block(3, sized(b"") + b"".join(types)),
            block(6, sized(b"\1\1" + text("worker") + b"\2\x0a\3\x0b") + sized(b"\2\2\x14\3\x15")),
            block(99, b"a block of a later minor version"),
            block(5, struct.pack("<IIIQQ", 1, 1, 16, 0x2010, 0x1010)),
            block(2, struct.pack("<HHqq", 20, 0, 0, 10**9) + b"".join(events)),
            block(4, struct.pack("<qII", 10**9, 0, 0)),
            block(0, b""),
        ]
    )


def test_version_6(hotprobe):
    path = hotprobe.folder / "machine.nettrace"
    path.write_bytes(version_6())
    listing, verdict = report(hotprobe, path, "--list"), judge(path)
    assert {f"{row['provider']}/{row['id']}": row["count"] for row in listing["rows"]} == verdict["ids"]
    assert listing["quality"]["lost"] == verdict["lost"] == 1
    assert listing["events"][-1]["fields"] == {"item": "tea", "change": -3, "codes": [1, 2, 3], "paid": True}
    hotprobe("convert", path, "out.folded")
    stacks = (hotprobe.folder / "out.folded").read_text().splitlines()
    assert sorted(stacks) == ["main;Shop.Orders.Total 3000", "start;compress 1000"]
    threads = report(hotprobe, path, "--view", "threads")["rows"]
    assert [(thread["name"], thread["os_id"]) for thread in threads] == [("worker", 11), ("", 21)]


def zipped(files, method=zipfile.ZIP_DEFLATED, streamed=False, zip64=False):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    out = Pipe() if streamed else io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in files.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(content)
    return out.getvalue()


def test_archives_and_pipes_read_like_the_plain_file(hotprobe):
    def read(content, through=()):
        (hotprobe.folder / "input").write_bytes(content)
        return hotprobe("report", "-" if through else "input", "--json", through=through).json

    expected = read(SAMPLES)
    assert expected["rows"][0]["name"] == "Phone.Shop.Cart.Price"
    files = {
        "notes.txt": b"slow at noon",
        "traces/a.nettrace": SAMPLES,
        "__MACOSX/._a.nettrace": b"\0\5\x16\7",
    }
    assert read(gzip.compress(SAMPLES, 1)) == expected
    for options in ({}, {"method": zipfile.ZIP_STORED}, {"streamed": True}, {"zip64": True}):
        assert read(zipped(files, **options)) == expected, options
    assert read(SAMPLES, through=["sh", "-c", 'cat input | "$@"', "sh"]) == expected


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda trace: zipped({"a.nettrace": trace})])
def test_a_cut_file_is_salvaged(hotprobe, pack):
    whole = pack(SAMPLES)
    (hotprobe.folder / "cut").write_bytes(whole[: len(whole) // 2])
    result = hotprobe("report", "cut", "--json")
    assert "is partial: the trace is cut short after offset" in result.stderr
    assert result.json["quality"]["partial"] and result.json["quality"]["samples"] > 0
    assert any("names are missing" in note for note in result.json["notes"])


def replaced(content, offset, new):
    return content[:offset] + new + content[offset + len(new) :]


SIZE_AT = SAMPLES.index(b"EventBlock") + 11
BAD_FILES = {
    "a block claims 2.0 GiB at offset": replaced(SAMPLES, SIZE_AT, struct.pack("<I", 2**31)),
    "more bytes than the file has at offset": replaced(SAMPLES, SIZE_AT, struct.pack("<I", 2**23)),
    "unknown block type 'XventBlock' at offset": replaced(SAMPLES, SIZE_AT - 11, b"X"),
    "no nettrace header at offset 0": replaced(SAMPLES, 0, b"X"),
    "cut short at offset 40, inside its header": SAMPLES[:40],
    "unsupported nettrace version 7": replaced(version_6(), 12, b"\7"),
    "holds no .nettrace": zipped({"notes.txt": b"text"}),
    "holds 2 traces": zipped({"a.nettrace": version_6(), "b.nettrace": version_6()}),
    "wrong checksum": zipped({"a": version_6()}, zipfile.ZIP_STORED).replace(b"compress", b"compRess"),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_with_the_cause(hotprobe, message):
    (hotprobe.folder / "bad").write_bytes(BAD_FILES[message])
    assert message in hotprobe("convert", "bad", "out.html", status=1).stderr
    assert not (hotprobe.folder / "out.html").exists()


def test_monovm_names_and_events(hotprobe):
    fixtures = tools.ROOT / "tests/fixtures/mono"
    summary = report(hotprobe, fixtures / "samples.nettrace.gz")
    assert summary["process"]["labels"] == {"vm": "mono"}
    assert not [row["name"] for row in summary["rows"] if ".<" in row["name"]]
    assert summary["quality"]["unnamed"] <= 1 < summary["quality"]["samples"] / 100
    names = [
        row["name"] for row in report(hotprobe, fixtures / "calls.nettrace.gz", "--view", "events")["rows"]
    ]
    assert names and not [name for name in names if "EventID" in name]
