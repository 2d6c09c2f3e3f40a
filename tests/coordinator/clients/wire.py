"""ZooKeeper's protocol on a bare socket, for what no client library can be made to send."""
import collections
import socket
import struct

from processes import HOST, PATIENCE, eventually

CREATE, DELETE, EXISTS, GET_DATA, SET_DATA, GET_ACL, SET_ACL, GET_CHILDREN, SYNC = range(1, 10)
PING, MULTI, AUTH, SET_WATCHES, CLOSE = 11, 14, 100, 101, -11
CREATE_CONTAINER, CREATE_TTL, MULTI_READ, ADD_WATCH = 19, 21, 22, 106
EVENT_XID, PING_XID, AUTH_XID = -1, -2, -4
EPHEMERAL, SEQUENTIAL, CONTAINER, WITH_TTL = 1, 2, 4, 5
CREATED, DELETED, CHANGED, CHILDREN_CHANGED = range(1, 5)
UNIMPLEMENTED, BAD_ARGUMENTS, NO_NODE, NO_AUTH = -6, -8, -101, -102
AUTH_FAILED, SESSION_MOVED = -115, -118
MAX_FRAME = 0xfffff

Reply = collections.namedtuple("Reply", "xid zxid error body")
Stat = collections.namedtuple(
    "Stat", "czxid mzxid ctime mtime version cversion aversion owner length children pzxid")


def int32(number):
    return struct.pack(">i", number)


def int64(number):
    return struct.pack(">q", number)


def sized(content):
    """A string, a buffer or a frame."""
    content = content.encode() if isinstance(content, str) else content
    return int32(len(content)) + content


def acl(scheme="world", who="anyone", permissions=31):
    return int32(1) + int32(permissions) + sized(scheme) + sized(who)


def create(path, data=b"", flags=0, acls=acl()):
    return CREATE, sized(path) + sized(data) + acls + int32(flags)


def create_container(path):
    return CREATE_CONTAINER, create(path, flags=CONTAINER)[1]


def create_ttl(path, ttl_ms):
    return CREATE_TTL, create(path, flags=WITH_TTL)[1] + int64(ttl_ms)


def delete(path):
    return DELETE, sized(path) + int32(-1)


def set_data(path, data):
    return SET_DATA, sized(path) + sized(data) + int32(-1)


def read(opcode, path, watch=False):
    return opcode, sized(path) + bytes([watch])


def multi(*requests):
    operations = [int32(opcode) + b"\0" + int32(-1) + body for opcode, body in requests]
    return MULTI, b"".join(operations) + int32(-1) + b"\1" + int32(-1)


def hello(timeout_ms=40000, session=0, password=bytes(16), zxid=0, read_only=b"\0"):
    return sized(struct.pack(">iqiq", 0, zxid, timeout_ms, session) + sized(password) + read_only)


class Fields:
    def __init__(self, content):
        self.content = content
        self.offset = 0

    def take(self, layout):
        values = struct.unpack_from(">" + layout, self.content, self.offset)
        self.offset += struct.calcsize(">" + layout)
        return values

    def sized(self):
        return self.take(f"{max(self.take('i')[0], 0)}s")[0]

    def stat(self):
        return Stat(*self.take("qqqqiiiqiiq"))

    def rest(self):
        return self.content[self.offset:]


class Connection:
    """Whatever meets the end of the connection raises ConnectionError."""

    def __init__(self, server):
        self.socket = socket.create_connection((HOST, server.port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.xid = 0
        self.zxid = 0

    def _receive_bytes(self, count):
        content = b""
        while len(content) < count:
            if not (part := self.socket.recv(count - len(content))):
                raise ConnectionError("the server closed the connection")
            content += part
        return content

    def receive_frame(self):
        return Fields(self._receive_bytes(*struct.unpack(">i", self._receive_bytes(4))))

    def shake_hands(self, **options):
        self.socket.sendall(hello(**options))
        fields = self.receive_frame()
        _, self.timeout_ms, self.session = fields.take("iiq")
        self.password = fields.sized()
        self.read_only = fields.rest()
        return self

    def send(self, *requests):
        """Sends them at once, and returns their xids."""
        xids = range(self.xid + 1, self.xid + 1 + len(requests))
        self.xid += len(requests)
        self.socket.sendall(b"".join(sized(int32(xid) + int32(opcode) + body)
                                     for xid, (opcode, body) in zip(xids, requests)))
        return xids

    def receive(self):
        fields = self.receive_frame()
        reply = Reply(*fields.take("iqi"), fields)
        self.zxid = max(self.zxid, reply.zxid)
        return reply

    def call(self, request, xid=None):
        if xid is None:
            xid, = self.send(request)
        else:
            self.socket.sendall(sized(int32(xid) + int32(request[0]) + request[1]))
        reply = self.receive()
        assert reply.xid == xid
        return reply

    def must(self, request, xid=None):
        reply = self.call(request, xid)
        assert reply.error == 0
        return reply.body

    def ping(self):
        self.must((PING, b""), PING_XID)

    def authenticate(self, credentials):
        self.must((AUTH, int32(0) + sized("digest") + sized(credentials)), AUTH_XID)

    def sync(self):
        self.must((SYNC, sized("/")))
        return self

    def exists(self, path, watch=False):
        reply = self.call(read(EXISTS, path, watch))
        assert reply.error in (0, NO_NODE)
        return reply.body.stat() if reply.error == 0 else None

    def get(self, path, watch=False):
        fields = self.must(read(GET_DATA, path, watch))
        return fields.sized(), fields.stat()

    def children(self, path):
        fields = self.must(read(GET_CHILDREN, path))
        return sorted(fields.sized().decode() for _ in range(*fields.take("i")))

    def event(self):
        reply = self.receive()
        assert reply.xid == EVENT_XID
        return reply.body.take("ii")[0], reply.body.sized().decode()

    def replies_until_closed(self):
        replies = []
        try:
            while True:
                replies.append(self.receive())
        except ConnectionError:
            return replies


def connect(server, **options):
    """Tries again, as clients do, while the server hangs up."""
    def attempt():
        try:
            return Connection(server).shake_hands(**options)
        except ConnectionError:
            server.check_alive()
            return None
    return eventually("a handshake", attempt)


def resume(old, server):
    new = connect(server, session=old.session, password=old.password, zxid=old.zxid)
    assert new.session == old.session, "the session was lost"
    new.zxid = old.zxid
    return new
