"""Bad input, unsupported features and the four-letter words, on bare sockets."""
import contextlib
import re

import pytest

import wire
from wire import Connection, connect, create, int32, int64, sized


@pytest.fixture
def server(shared_ensemble):
    return shared_ensemble.servers[0]


@pytest.fixture
def bystander(server):
    """A session on the same server, whose connection and watch must outlast the test."""
    client = connect(server)
    path = client.must(create("/bystander-", flags=wire.EPHEMERAL | wire.SEQUENTIAL)).sized()
    client.get(path, watch=True)
    yield client
    client.send(wire.set_data(path, b"still here"))
    assert client.event() == (wire.CHANGED, path.decode())
    assert client.receive().error == 0
    client.must((wire.CLOSE, b""))


def request(opcode, body):
    return sized(int32(1) + int32(opcode) + body)


BAD_LENGTHS = {
    "one over the limit": int32(wire.MAX_FRAME + 1),
    "largest length": int32(2**31 - 1),
    "negative length": int32(-2),
    "empty frame": int32(0),
}
BAD_HELLOS = {
    **BAD_LENGTHS,
    "cut short": sized(wire.hello()[4:20]),
    "password past the end": sized(wire.hello()[4:28] + int32(1000)),
    "http": b"GET / HTTP/1.1\r\n\r\n",
}
BAD_REQUESTS = {
    **BAD_LENGTHS,
    "half a header": sized(int32(1)),
    "no body": request(wire.CREATE, b""),
    "cut short": request(wire.CREATE, create("/bad")[1][:-1]),
    "path past the end": request(wire.GET_DATA, int32(2**31 - 1) + b"/bad\0"),
    "two billion acls": request(*create("/bad", acls=int32(2**31 - 1))),
    "two billion watches": request(wire.SET_WATCHES, int64(0) + int32(2**31 - 1)),
    "multi without an end": request(wire.MULTI, wire.multi(create("/bad"))[1][:-9]),
    "a write in a multiRead": request(wire.MULTI_READ, wire.multi(create("/bad"))[1]),
    "a TTL node without its TTL": request(wire.CREATE_TTL, create("/bad", flags=5)[1]),
    "addWatch without its mode": request(wire.ADD_WATCH, sized("/")),
    "two megabytes": request(*create("/bad", bytes(2 << 20))),
}


@pytest.mark.parametrize("name", BAD_HELLOS)
def test_a_bad_handshake_closes_only_its_connection(server, bystander, name):
    client = Connection(server)
    client.socket.sendall(BAD_HELLOS[name])
    assert client.replies_until_closed() == []


@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_a_bad_request_closes_only_its_connection(server, bystander, name):
    client = connect(server)
    with contextlib.suppress(ConnectionError):
        client.socket.sendall(BAD_REQUESTS[name] + request(*create("/behind-bad")))
    assert all(reply.error != 0 for reply in client.replies_until_closed())
    client = wire.resume(client, server).sync()
    assert not client.exists("/bad") and not client.exists("/behind-bad")


def test_a_request_at_the_limit_is_served(server):
    client = connect(server)
    data = b"x" * (wire.MAX_FRAME - 8 - len(create("/largest")[1]))
    client.must(create("/largest", data))
    assert client.get("/largest")[0] == data


def test_an_unfinished_request_delays_nobody(server, bystander):
    client = connect(server)
    for byte in request(*create("/slow")):
        assert not bystander.exists("/slow")
        client.socket.sendall(bytes([byte]))
    assert client.receive().error == 0


@pytest.mark.parametrize("path", ["", "relative", "/a/", "//a", "/a/../b", "/.", "/a\0b", "/a\x01"])
def test_a_bad_path_is_refused(server, path):
    client = connect(server)
    assert client.call(create(path)).error == wire.BAD_ARGUMENTS
    client.ping()


UNSUPPORTED = {
    "reconfig": (16, int32(-1) + sized("3") + int32(-1) + int64(-1)),
    "sasl": (102, sized(b"")),
    "an unknown opcode": (9999, b""),
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_an_unsupported_feature_is_named_unimplemented(server, bystander, name):
    assert connect(server).call(UNSUPPORTED[name]).error == wire.UNIMPLEMENTED


def test_an_unknown_auth_scheme_fails_and_closes(server, bystander):
    client = connect(server)
    reply = client.call((wire.AUTH, int32(0) + sized("x509") + sized("me")), wire.AUTH_XID)
    assert reply.error == wire.AUTH_FAILED
    assert client.replies_until_closed() == []


def test_a_client_that_would_accept_read_only_mode_gets_a_full_session(server):
    client = connect(server, read_only=b"\1")
    assert client.read_only == b"\0"
    client.must(create("/writable"))


def test_an_old_client_is_not_sent_the_read_only_flag(server):
    assert connect(server, read_only=b"").read_only == b""


def test_four_letter_words(shared_ensemble):
    leader = shared_ensemble.leader()
    for server in shared_ensemble.servers:
        mode = "leader" if server is leader else "follower"
        assert server.ask("ruok") == "imok"
        assert server.ask("isro") == "rw"
        assert re.search(r"^zookeeper\.version=3\.8\.", server.ask("envi"), re.MULTILINE)
        assert f"\nMode: {mode}\n" in server.ask("srvr")
        assert f"\nzk_server_state\t{mode}\n" in server.ask("mntr")


def test_the_words_count_what_a_client_does(server):
    def figures():
        lines = dict(line.split("\t") for line in server.ask("mntr").splitlines())
        return [int(lines[f"zk_{name}_count"]) for name in ("znode", "ephemerals", "watch")]

    client = connect(server).sync()
    before = figures()
    client.must(create("/counted", flags=wire.EPHEMERAL))
    stat = client.exists("/counted", watch=True)
    assert figures() == [figure + 1 for figure in before]
    report = server.ask("srvr")
    assert f"\nNode count: {before[0] + 1}\n" in report
    assert int(re.search(r"^Zxid: 0x(\w+)$", report, re.MULTILINE)[1], 16) >= stat.czxid
