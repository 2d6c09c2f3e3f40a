"""Uses the synod-kv on the given loopback port, with the given password, through redis-py."""
import sys

import redis

r = redis.Redis(host="127.0.0.1", port=int(sys.argv[1]), password=sys.argv[2], socket_timeout=90)
assert r.ping() and r.echo("hi") == b"hi" and r.info()["group0"]["term"] > 0
assert r.set("a", 1, ex=1000, nx=True) and not r.setnx("a", 2) and 0 < r.ttl("a") <= 1000
assert (r.incr("a", 5), r.decr("a"), r.set("a", "xy", get=True), r.strlen("a")) == (6, 5, b"5", 2)
assert r.mset({"{u}1": "x", "{u}2": "y"}) and r.mget("{u}2", "a", "z") == [b"y", b"xy", None]
assert r.pipeline(transaction=False).expire("a", 0).exists("a", "{u}1").execute() == [True, 1]
assert r.pipeline().incr("n").incr("n").get("n").execute() == [1, 2, b"2"]
seen = []


def double(pipe):
    """The first try loses to another connection's write."""
    seen.append(int(pipe.get("n")))
    if len(seen) == 1:
        r.incr("n")
    pipe.multi()
    pipe.set("n", 2 * seen[-1])


assert r.transaction(double, "n") == [True] and seen == [2, 3] and r.get("n") == b"6"
assert sorted(r.scan_iter("{u}*", count=1)) == [b"{u}1", b"{u}2"] and r.type("n") == b"string"
assert r.client_setname("me") and r.client_info()["name"] == "me" and r.dbsize() == 5
assert r.delete("{u}1", "{u}2") == 2 and r.quit()
