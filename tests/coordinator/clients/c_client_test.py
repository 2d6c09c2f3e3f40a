"""Debian's libzookeeper-mt, called through ctypes."""
import ctypes
import queue
from ctypes import byref, c_char_p, c_int, c_int64, c_void_p

import pytest

import wire
from processes import PATIENCE, eventually

library = ctypes.CDLL("libzookeeper_mt.so.2")
library.zookeeper_init.restype = c_void_p
library.zoo_client_id.restype = ctypes.POINTER(c_int64)
library.zoo_get_current_server.restype = c_char_p
OPEN_ACL = byref(c_int.in_dll(library, "ZOO_OPEN_ACL_UNSAFE"))
SESSION_EVENT, CONNECTED = -1, 3
Watcher = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_int, c_char_p, c_void_p)


class Strings(ctypes.Structure):
    _fields_ = [("count", c_int), ("data", ctypes.POINTER(c_char_p))]


class Client:
    def __init__(self, hosts):
        self.events = queue.Queue()
        self.connections = 0
        self.watcher = Watcher(self._watch)
        library.zoo_deterministic_conn_order(1)
        self.handle = c_void_p(
            library.zookeeper_init(hosts.encode(), self.watcher, 40000, None, None, 0))
        assert self.handle

    def _watch(self, _handle, kind, state, path, _context):
        if kind != SESSION_EVENT:
            self.events.put((kind, path.decode()))
        elif state == CONNECTED:
            self.connections += 1

    def session(self):
        return library.zoo_client_id(self.handle)[0]

    def port(self):
        return int(library.zoo_get_current_server(self.handle).rpartition(b":")[2])

    def create(self, path, data=b"", flags=0):
        name = ctypes.create_string_buffer(100)
        assert library.zoo_create(
            self.handle, path.encode(), data, len(data), OPEN_ACL, flags, name, len(name)) == 0
        return name.value.decode()

    def set(self, path, data, version=-1):
        return library.zoo_set(self.handle, path.encode(), data, len(data), version)

    def delete(self, path):
        return library.zoo_delete(self.handle, path.encode(), -1)

    def exists(self, path, watch=False):
        return library.zoo_exists(self.handle, path.encode(), watch, None)

    def get(self, path, watch=False):
        data, size = ctypes.create_string_buffer(100), c_int(100)
        assert library.zoo_get(self.handle, path.encode(), watch, data, byref(size), None) == 0
        return data.raw[:size.value]

    def children(self, path, watch=False):
        names = Strings()
        assert library.zoo_get_children(self.handle, path.encode(), watch, byref(names)) == 0
        return sorted(name.decode() for name in names.data[:names.count])

    def next_events(self, count):
        return {self.events.get(timeout=PATIENCE) for _ in range(count)}


@pytest.fixture
def open_client(ensemble):
    clients = []

    def connect(first):
        clients.append(Client(",".join(s.address for s in [first, *ensemble.others(first)])))
        eventually("a connection", lambda: clients[-1].connections)
        return clients[-1]
    yield connect
    for client in clients:
        library.zookeeper_close(client.handle)


def test_calls(ensemble, open_client):
    client = open_client(ensemble.servers[0])
    assert client.create("/a", b"one") == "/a"
    assert client.create("/a/n-", flags=wire.SEQUENTIAL) == "/a/n-0000000000"
    assert client.get("/a", watch=True) == b"one"
    assert client.set("/a", b"two", version=0) == 0
    assert client.next_events(1) == {(wire.CHANGED, "/a")}
    assert client.set("/a", b"three", version=0) == -103
    assert client.get("/a") == b"two"
    assert client.children("/a") == ["n-0000000000"]
    assert client.delete("/a") == -111
    assert client.delete("/a/n-0000000000") == client.delete("/a") == 0
    assert client.exists("/a") == wire.NO_NODE


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_the_session_and_its_watches_outlive_their_server(ensemble, open_client, role):
    client = open_client(ensemble.with_role(role))
    session, server = client.session(), ensemble.at(client.port())
    client.create("/mine", flags=wire.EPHEMERAL)
    for when in ("/missed", "/later"):
        for name in ("", "/changed", "/deleted", "/parent"):
            client.create(when + name)
    for when in ("/missed", "/later"):
        client.get(when + "/changed", watch=True)
        client.get(when + "/deleted", watch=True)
        client.children(when + "/parent", watch=True)
        assert client.exists(when + "/created", watch=True) == wire.NO_NODE

    def change(when):
        writer.must(wire.multi(
            wire.set_data(when + "/changed", b"new"), wire.delete(when + "/deleted"),
            wire.create(when + "/parent/child"), wire.create(when + "/created")))
        return {(wire.CHANGED, when + "/changed"), (wire.DELETED, when + "/deleted"),
                (wire.CHILDREN_CHANGED, when + "/parent"), (wire.CREATED, when + "/created")}

    # Frozen, the server cannot report these changes. The next one must.
    writer = wire.connect(ensemble.others(server)[0])
    server.freeze()
    missed = change("/missed")
    server.kill()
    assert client.next_events(4) == missed
    assert client.session() == session and client.port() != server.port
    assert client.get("/missed/changed") == b"new"
    assert client.events.empty()

    later = change("/later")
    assert client.next_events(4) == later
    assert writer.exists("/mine").owner == session
    assert client.set("/mine", b"still writable") == 0


def test_the_password_comes_before_the_watches_on_a_new_connection(guarded):
    client = Client(guarded.address)
    try:
        eventually("a connection", lambda: client.connections)
        assert client.exists("/") == wire.NO_AUTH
        credentials = b"synod:sesame"
        assert library.zoo_add_auth(
            client.handle, b"digest", credentials, len(credentials), None, None) == 0
        assert client.exists("/x", watch=True) == wire.NO_NODE
        guarded.kill()
        guarded.start()
        eventually("another connection", lambda: client.connections > 1)
        client.create("/x")
        assert client.next_events(1) == {(wire.CREATED, "/x")}
    finally:
        library.zookeeper_close(client.handle)
