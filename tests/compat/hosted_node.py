"""synod-kv on a host of a private network."""
import contextlib
import http.client
import json
import subprocess

import redis

from network import Host
from nodes import TOKEN, Node
from processes import PATIENCE, spawn

PEER_PORT, CLIENT_PORT, ADMIN_PORT = 7001, 6379, 9101
PASSWORD = "a-password-for-the-tests-0123456789"


class HostedNode(Node):
    """`command[0]` is its program, and `flags` are those that differ from start to start."""

    def __init__(self, number, command, directory):
        super().__init__(number, command, directory)
        self.host = Host(number)
        self.command += [f"--listen={self.host.ip}:{CLIENT_PORT}",
                         f"--admin={self.host.ip}:{ADMIN_PORT}"]
        self.flags = []

    def start(self):
        with open(self.log, "ab") as log:
            self.process = spawn([*self.host.enter, *self.command, *self.flags],
                                 stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def client(self):
        guarded = any(flag.startswith("--password_file") for flag in self.flags)
        return redis.Redis(self.host.ip, CLIENT_PORT, password=PASSWORD if guarded else None,
                           socket_timeout=PATIENCE, decode_responses=True)

    def ask(self, method, target, body=None, token=TOKEN):
        """The admin server's status, and its JSON or text."""
        server = http.client.HTTPConnection(self.host.ip, ADMIN_PORT, timeout=PATIENCE)
        with contextlib.closing(server):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            server.request(method, target, body, headers)
            reply = server.getresponse()
            text = reply.read().decode(errors="replace")
            is_json = "json" in reply.getheader("Content-Type", "")
            return reply.status, json.loads(text) if is_json else text

    def group(self, number=0):
        return self.ask("GET", f"/api/v1/groups/{number}")[1]

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(ConnectionError, redis.ConnectionError):
            return self.client().ping() and self.ask("GET", "/readyz")[0] == 200
        return False
