"""The password, in each way that clients send it, and the memory of all clients together."""
import base64
import contextlib
import json
import socket
import subprocess
import urllib.parse

import pytest

import naming
import solr
from nodes import exchange, program
from processes import HOST, ISOLATED, PATIENCE, eventually, spawn

PASSWORD = "se+sa&me:%41"
ESCAPED = urllib.parse.quote(PASSWORD, safe="")
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
INSTANCE = "/nacos/v1/ns/instance"


@pytest.fixture(scope="module")
def password_flag(tmp_path_factory):
    file = tmp_path_factory.mktemp("secrets") / "password"
    file.write_text(PASSWORD + "\r\n")
    file.chmod(0o600)
    return f"--password_file={file}"


@pytest.fixture(scope="module")
def registry(start_shared, password_flag):
    return start_shared("synod-registry", password_flag, count=1)[0]


def basic(credentials):
    return {"Authorization": "Basic " + base64.b64encode(credentials.encode()).decode()}


def test_the_registry_takes_it_as_nacos_clients_send_it(registry):
    def register(query="", body=None, headers=None):
        target = f"{INSTANCE}?serviceName=s&ip=a&port=1&{query}"
        return exchange(registry.port, "POST", target, body, headers)[0]

    for refused in [register(), register("password="), register("username=a&password=wrong"),
                    register("accessToken=00"), register("", "password=wrong", FORM),
                    register(headers={"Authorization": "Bearer"}), register(headers=basic("a:")),
                    register(headers={"Content-Length": 2**20}),
                    exchange(registry.port, "POST", "/nacos/v1/auth/login?password=wrong")[0]]:
        assert refused == 401
    assert not naming.hosts(registry, "s", password=PASSWORD)

    assert register(f"username=nacos&password={ESCAPED}") == 200
    for route in ("login", "users/login"):
        status, login = exchange(registry.port, "POST", f"/nacos/v1/auth/{route}?username=nacos",
                                 f"password={ESCAPED}", FORM)
        assert status == 200 and login["tokenTtl"] > 0
        token = login["accessToken"]
        assert register(f"accessToken={token}") == register(headers={"accessToken": token}) == 200
        assert register("", f"accessToken={token}", FORM) == 200
    assert PASSWORD not in registry.log.read_text()


def test_the_overseer_takes_it_as_solr_clients_and_curl_send_it(start, password_flag):
    node, = start("synod-overseer", password_flag, count=1)
    target = solr.COLLECTIONS + "?action=LIST"
    status, reply = exchange(node.port, "GET", f"{target}&password={ESCAPED}")
    assert status == reply["error"]["code"] == 401
    assert exchange(node.port, "GET", target, headers=basic("solr:" + PASSWORD))[0] == 200
    assert exchange(node.port, "GET", target, headers=basic(PASSWORD + ":x"))[0] == 401
    # The first of these sends the password only once it has been asked for it.
    for options in (["--anyauth", "--user", "solr:" + PASSWORD], ["--oauth2-bearer", PASSWORD]):
        subprocess.run(["curl", "-sf", "--noproxy", "*", *options, "-d", "operation=quit&async=1",
                        f"{HOST}:{node.port}/overseer/messages"], check=True, timeout=PATIENCE)


@pytest.mark.parametrize("name", ["synod-overseer", "synod-registry"])
def test_a_port_beyond_loopback_needs_a_password_or_consent(name, password_flag, tmp_path):
    def start(*flags):
        with open(tmp_path / "log", "wb") as log:
            process = spawn([*ISOLATED, program(name), "--id=1",
                             f"--members=1@{HOST}:7001", "--data_dir=data", "--segment_size=4MiB",
                             "--listen=0.0.0.0:8000", *flags], cwd=tmp_path, stderr=log)
        try:
            eventually("a start or a refusal", lambda: process.poll() is not None
                       or "serving clients" in (tmp_path / "log").read_text())
            return process.poll(), (tmp_path / "log").read_text()
        finally:
            process.kill()
            process.wait()

    code, refusal = start()
    assert code == 1 and "--password_file" in refusal and not (tmp_path / "data").exists()
    for flag in (password_flag, "--insecure_network"):
        code, output = start(flag)
        assert code is None, output


def hog(node, request):
    """A client that sends `request` and reads nothing."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(PATIENCE)
    client.connect((HOST, node.port))
    client.sendall(request.encode())
    return client


def drain(client):
    """What is left to read, once the server has closed the connection."""
    received = b""
    with contextlib.closing(client), contextlib.suppress(ConnectionError):
        while part := client.recv(2**20):
            received += part
    return received


def test_a_body_that_stalls_gives_way_to_one_that_comes(start):
    node, = start("synod-overseer", "--client_memory=4MiB", count=1)
    stalled = hog(node, "POST /overseer/messages HTTP/1.1\r\nContent-Length: 1000000\r\n"
                        "Expect: 100-continue\r\n\r\n")
    assert stalled.recv(100).startswith(b"HTTP/1.1 100")
    solr.must(solr.act(node, "LIST"))
    body = json.dumps([{"operation": "join", "node_name": "a"}]).ljust(1_000_000)
    assert solr.must(node.call("POST", "/overseer/messages", body=body))["queued"] == 1
    assert drain(stalled) == b""


def test_a_reply_that_is_not_read_gives_way_to_one_that_is(start):
    node, = start("synod-registry", "--client_memory=4MiB", count=1)
    # More than the kernel buffers for a connection.
    count = 200
    for port in range(count):
        naming.register(node, "big", port, ephemeral="false", metadata={"k": "x" * 32_000})
    stalled = hog(node, f"GET {INSTANCE}/list?serviceName=big HTTP/1.1\r\n\r\n")
    assert stalled.recv(12) == b"HTTP/1.1 200"
    naming.register(node, "small", 1)
    assert list(naming.hosts(node, "small")) == [1]
    assert len(naming.hosts(node, "big")) == count
    assert len(drain(stalled)) < count * 32_000


def test_a_long_poll_holds_little(registry):
    assert "more than 16 KiB" in naming.refusal(naming.call(
        registry, "GET", "/instance/watch", "s", revision=0, clusters="x" * 20_000,
        password=PASSWORD))
