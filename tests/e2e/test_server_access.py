"""Tokens, the session cookie, Host and Origin, TLS, and where the server will listen."""

import sys
import time

import pytest
from rig import tools
from rig.recording import Chunk, Run, encode
from rig.server import CLEAN, certificate

FILE = encode(Chunk(int(time.time()), [Run("A.Main")]))
QUERIES = ["services", "processes", "chart", "profile", "diff"]

# A network of its own, with only loopback in it.
LOOPBACK_UP = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def own_network():
    tools.need_root()
    return [tools.program("unshare"), "--net", sys.executable, "-c", LOOPBACK_UP]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_one_token_grants_both_and_is_never_shown(serve):
    server = serve(env={"HOTPROBE_TOKEN": "s3cret-token"})
    for headers in (
        {},
        bearer(""),
        bearer("s3cret-toke"),
        bearer("s3cret-token2"),
        {"Authorization": "s3cret-token"},
    ):
        refused = server.upload(FILE, headers=headers, status=401)
        assert refused.headers["WWW-Authenticate"].startswith("Bearer") and b"s3cret" not in refused.body
        for query in QUERIES:
            server.get(query, headers=headers, status=401)
    assert server.folded() == {}
    server.upload(FILE, headers={"authorization": "bearer s3cret-token"})
    assert server.folded()
    for path in ("/", "/healthz", "/readyz", "/metrics"):
        body = server.get(path, headers={}).body
        assert b"s3cret" not in body and b"shop" not in body
    server.stop()
    assert "s3cret" not in server.stderr.text() + server.stdout.text()


def test_reading_and_writing_have_their_own_tokens(serve, tmp_path):
    (tmp_path / "read").write_bytes(b"\xef\xbb\xbfreader\r\n\r\n")
    server = serve("--read-token-file", tmp_path / "read", env={"HOTPROBE_WRITE_TOKEN": "writer\n"})
    server.upload(FILE, headers=bearer("reader"), status=403)
    assert server.upload(FILE, headers=bearer("writer")).json["profiles"] == 1
    for query in QUERIES:
        server.get(query, headers=bearer("writer"), status=403)
    assert server.folded(headers=bearer("reader"))
    assert server.get("session", headers=bearer("reader")).json == {
        "read": True,
        "write": False,
        "open": False,
    }


def test_a_token_for_one_right_leaves_the_other_closed(serve):
    server = serve(env={"HOTPROBE_WRITE_TOKEN": "writer"})
    server.get("services", status=401)


def test_an_empty_token_file_does_not_open_the_server(hotprobe, tmp_path):
    (tmp_path / "token").write_text("\n")
    result = hotprobe(
        "server", "--listen", "127.0.0.1:0", "--data", "data", "--token-file", "token", status=1, env=CLEAN
    )
    assert "holds no token" in result.stderr


def test_signing_in_gives_a_cookie_with_the_tokens_rights(serve):
    tokens = {"HOTPROBE_READ_TOKEN": "reader", "HOTPROBE_WRITE_TOKEN": "writer"}
    server = serve(env=tokens)
    server.ask("POST", "session", headers=bearer("wrong"), status=401)
    header = server.ask("POST", "session", headers=bearer("reader")).headers["Set-Cookie"]
    assert "HttpOnly" in header and "SameSite=Strict" in header and "reader" not in header
    value = header.partition(";")[0]
    cookie = {"Cookie": f"other=1; {value}"}
    server.get("services", headers=cookie)
    server.upload(FILE, headers=cookie, status=403)
    server.ask("POST", "session", headers=cookie, status=401)
    server.get("services", headers={**cookie, "Origin": "http://127.0.0.1:1"}, status=401)
    server.get("services", headers={"Cookie": value.replace("=", "=9")}, status=401)
    assert "Set-Cookie" not in server.ask("POST", "session", headers=bearer("writer")).headers

    server.stop()
    server = serve(env=tokens)
    server.get("services", headers=cookie)
    server.stop()
    other = serve(env={**tokens, "HOTPROBE_READ_TOKEN": "new"})
    other.get("services", headers=cookie, status=401)

    # A browser gives all servers of a host the same cookie.
    both = (
        other.ask("POST", "session", headers={**cookie, **bearer("new")})
        .headers["Set-Cookie"]
        .partition(";")[0]
    )
    other.get("services", headers={"Cookie": both})
    assert (
        other.ask("DELETE", "session", headers={"Cookie": both}).headers["Set-Cookie"].startswith(value + ";")
    )


def test_without_a_token_other_sites_are_kept_out(serve):
    server = serve()
    for host in (f"localhost:{server.port}", "127.0.0.1:8080", "[::1]"):
        server.get("services", headers={"Host": host})
    for host in ("site.example", f"localhost.site.example:{server.port}", "127.0.0.1.site.example"):
        assert "Host" in server.get("services", headers={"Host": host}, status=403).json["error"]
    for origin in ("http://site.example", "null", "http://127.0.0.1:1"):
        assert "Origin" in server.upload(FILE, headers={"Origin": origin}, status=403).json["error"]
    assert server.upload(FILE, headers={"Origin": server.url}).json["profiles"] == 1


def test_everything_comes_with_a_strict_policy_and_reports_are_downloads(serve):
    server = serve()
    server.upload(FILE, 'a"\r\nb')
    report = server.get("profile", service='a"\r\nb', format="html")
    assert report.headers["Content-Disposition"] == 'attachment; filename="a___b.html"'
    for answer in (server.get("/"), server.get("/nothing", status=404), report):
        policy = answer.headers["Content-Security-Policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert answer.headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize("address", [":7070", "0.0.0.0:7070"])
def test_beyond_loopback_it_needs_a_token_or_to_be_told(hotprobe, serve, own_network, tmp_path, address):
    refused = hotprobe(
        "server", "--listen", address, "--data", "data", status=2, env=CLEAN, through=own_network
    )
    assert "without a token" in refused.stderr and "--allow-unauthenticated" in refused.stderr
    assert not (tmp_path / "data").exists()
    serve("--listen", address, env={"HOTPROBE_TOKEN": "t"}, through=own_network).stop()
    told = serve("--listen", address, "--allow-unauthenticated", through=own_network)
    assert "anyone" in told.stderr.next()


def test_without_flags_it_is_on_loopback_with_its_data_in_the_home_folder(hotprobe, own_network, tmp_path):
    run = hotprobe.start(
        "server", env={**CLEAN, "HOME": str(tmp_path), "XDG_DATA_HOME": ""}, through=own_network
    )
    assert "Listening on http://127.0.0.1:7070" in run.stderr.next()
    run.interrupt()
    folder = tmp_path / ".local/share/hotprobe/server"
    assert [path.name for path in folder.iterdir()] == ["profiles.sqlite"]
    assert folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.full
def test_tls_and_its_checks(serve, hotprobe, tmp_path):
    pem, key = certificate(tmp_path / "ours", "IP:127.0.0.1")
    other_pem, other_key = certificate(tmp_path / "other")
    server = serve("--tls-cert", pem, "--tls-key", key, ca_file=pem, env={"HOTPROBE_TOKEN": "t"})
    (tmp_path / "a.hotprobe").write_bytes(FILE)

    def upload(url, *flags, status=1):
        return hotprobe(
            "upload",
            "a.hotprobe",
            "--server",
            url,
            "--service",
            "shop",
            *flags,
            status=status,
            env={"HOTPROBE_TOKEN": "t"},
        ).stderr

    assert "not trusted" in upload(server.url)
    assert "not trusted" in upload(server.url, "--ca-file", other_pem)
    assert "hostname mismatch" in upload(f"https://localhost:{server.port}", "--ca-file", pem).lower()
    assert "https://" in upload(f"http://127.0.0.1:{server.port}")
    assert server.folded() == {}
    upload(server.url, "--ca-file", pem, status=0)
    assert server.folded()
    assert "; Secure" in server.ask("POST", "session").headers["Set-Cookie"]

    flags = ("server", "--listen", "127.0.0.1:0", "--data", "second", "--tls-cert", pem)
    assert str(other_key) in hotprobe(*flags, "--tls-key", other_key, status=1).stderr
    assert "go together" in hotprobe(*flags, status=2).stderr
