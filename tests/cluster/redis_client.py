"""Uses the synod-kv on the given loopback port through redis-py."""
import sys

import redis

r = redis.Redis(host="127.0.0.1", port=int(sys.argv[1]), socket_timeout=90)
assert r.ping() and r.echo("hi") == b"hi" and r.info()["group0"]["term"] > 0
assert r.set("a", 1, ex=1000, nx=True) and not r.setnx("a", 2) and 0 < r.ttl("a") <= 1000
assert (r.incr("a", 5), r.decr("a"), r.set("a", "xy", get=True), r.strlen("a")) == (6, 5, b"5", 2)
assert r.mset({"{u}1": "x", "{u}2": "y"}) and r.mget("{u}2", "a", "z") == [b"y", b"xy", None]
assert r.pipeline(transaction=False).expire("a", 0).exists("a", "{u}1").execute() == [True, 1]
assert r.delete("{u}1", "{u}2") == 2 and r.quit()
