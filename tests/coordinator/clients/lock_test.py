"""kazoo's lock recipe, while servers are killed and restarted."""
import concurrent.futures
import threading

from kazoo.client import KazooClient

from processes import PATIENCE, eventually

CONTENDERS = 4
FOREVER = {"max_tries": -1, "max_delay": 0.2, "deadline": PATIENCE, "ignore_expire": False}


def test_a_lock_never_has_two_holders(ensemble):
    holding = threading.Lock()
    done = threading.Event()
    turns = [0] * CONTENDERS

    def contend(me):
        client = KazooClient(ensemble.hosts, timeout=40, connection_retry=FOREVER,
                             command_retry=FOREVER)
        client.start(PATIENCE)
        try:
            session = client.client_id[0]
            client.retry(client.ensure_path, "/count")
            while not done.is_set():
                lock = client.Lock("/lock")
                assert lock.acquire(timeout=PATIENCE)
                assert holding.acquire(blocking=False), "two holders"
                # Only the lock protects this, so a stale read or a late write shows too.
                count = int(client.retry(client.get, "/count")[0] or 0)
                assert count == sum(turns)
                client.retry(client.set, "/count", str(count + 1).encode())
                done.wait(0.02)
                turns[me] += 1
                holding.release()
                lock.release()
            assert client.retry(client.sync, "/") and client.client_id[0] == session
        finally:
            client.stop()
            client.close()

    def everyone_has_two_turns():
        before = list(turns)

        def advanced():
            for contender in contenders:
                if contender.done():
                    contender.result()
            return all(now >= then + 2 for now, then in zip(turns, before))
        eventually("everyone to hold the lock", advanced)

    with concurrent.futures.ThreadPoolExecutor(CONTENDERS) as pool:
        contenders = [pool.submit(contend, me) for me in range(CONTENDERS)]
        try:
            everyone_has_two_turns()
            for victim in ["leader", "follower", "leader", "all"] * 2:
                if victim == "all":
                    for server in ensemble.servers:
                        server.kill()
                else:
                    ensemble.with_role(victim).kill()
                    everyone_has_two_turns()
                ensemble.heal()
                everyone_has_two_turns()
        finally:
            done.set()
    for contender in contenders:
        contender.result()
