"""synod-kv as a real process."""
import contextlib

import redis

from nodes import Node, exchange
from processes import HOST, PATIENCE


class KvNode(Node):
    def client(self):
        return redis.Redis(HOST, self.port, socket_timeout=PATIENCE, decode_responses=True)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(ConnectionError, redis.ConnectionError):
            return self.client().ping() and exchange(self.admin, "GET", "/readyz")[0] == 200
        return False
