"""Writes through each node of a synod-kv cluster, and checks later that none is lost."""
import threading

import redis

from processes import eventually

# Each write is an INCR of a key of its own. These are the values that its outcome allows.
ALLOWED = {"acknowledged": ("1",), "refused": (None,), "unknown": (None, "1")}
KEYS_PER_READ = 1000


class Load:
    def __init__(self, nodes):
        self._outcomes = {node: [] for node in nodes}  # Each list only grows.
        self._stopping = threading.Event()
        self._writers = [threading.Thread(target=self._write, args=[node]) for node in nodes]

    def start(self):
        for writer in self._writers:
            writer.start()

    def stop(self):
        self._stopping.set()
        for writer in self._writers:
            if writer.is_alive():
                writer.join()

    def acknowledged(self, node):
        return self._outcomes[node].count("acknowledged")

    def summary(self):
        outcomes = sum(self._outcomes.values(), [])
        return ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in ALLOWED)

    def audit(self, reader):
        """Reads every key that has been written so far through `reader`."""
        writes = [(f"{node.number}-{number}", outcome) for node, outcomes in self._outcomes.items()
                  for number, outcome in enumerate(list(outcomes))]
        for first in range(0, len(writes), KEYS_PER_READ):
            batch = dict(writes[first:first + KEYS_PER_READ])
            values = eventually(f"node {reader.number} to read", lambda: _read(reader, list(batch)))
            for (key, outcome), value in zip(batch.items(), values, strict=True):
                if value not in ALLOWED[outcome]:
                    raise AssertionError(f"INCR {key} was {outcome}, and node {reader.number} "
                                         f"reads {value}")

    def _write(self, node):
        client = node.client()
        outcomes = self._outcomes[node]
        while not self._stopping.wait(0.01):
            try:
                client.ping()  # A node that is down gets no write, whose outcome would be unknown.
            except redis.RedisError:
                client = node.client()  # It may be back with a password.
                continue
            try:
                client.incr(f"{node.number}-{len(outcomes)}")
                outcomes.append("acknowledged")
            except redis.ResponseError as error:
                outcomes.append("unknown" if str(error).startswith("UNKNOWN") else "refused")
            except redis.RedisError:
                outcomes.append("unknown")


def _read(node, keys):
    try:
        return node.client().mget(keys)
    except redis.RedisError:
        return None
