"""Each sample as a cluster of one node. The fixtures hold what `describe` gave, so that stays."""
import contextlib
import json
import signal
import socket
import subprocess

from kazoo.client import KazooClient

import naming
import solr
from kv_node import KvNode
from nodes import TOKEN, Node, exchange, program
from processes import HOST, PATIENCE, eventually, free_ports

FAR_MS = 7_258_118_400_000  # The year 2200.
PASSWORD = [("digest", "ada:secret")]


class AdminReadyNode(Node):
    """One whose clients do not speak HTTP."""

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(ConnectionError):
            return exchange(self.admin, "GET", "/readyz")[0] == 200
        return False


class CoordinatorNode(AdminReadyNode):
    def __init__(self, directory):
        super().__init__(1, [], directory)
        config = directory / "zoo.cfg"
        config.write_text(f"tickTime=30000\ndataDir={directory}/1\nclientPort={self.port}\n")
        self.command = [program("synod-coordinator"), config, f"--admin={self.admin}",
                        f"--admin_token_file={directory}/token"]


class Sample:
    """Its node's files are in `directory`/1. As a context, it kills a node that is left running."""
    groups = 1

    def __init__(self, directory):
        (directory / "token").write_text(TOKEN)
        (directory / "token").chmod(0o600)
        self.data = directory / "1"
        self.node = self.make_node(directory)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.node.process:
            self.node.process.kill()
            self.node.process.wait()

    def command(self, name):
        return [program(name), f"--members=1@{HOST}:{free_ports(1)[0]}", f"--groups={self.groups}",
                "--segment_size=64KiB", "--disk_reserve=0", "--lease_ms=200",
                f"--timeout_ms={PATIENCE * 1000}"]

    def start(self):
        self.node.start()
        eventually("the node to be ready", self.node.is_ready)

    def stop(self):
        self.node.end(signal.SIGTERM)

    def ctl(self, *arguments):
        subprocess.run([program("synodctl"), f"--admin={HOST}:{self.node.admin}", "--quiet",
                        f"--token_file={self.data.parent}/token", *arguments],
                       check=True, timeout=PATIENCE, stdout=subprocess.DEVNULL)


class Kv(Sample):
    groups = 2

    def make_node(self, directory):
        return KvNode(1, self.command("synod-kv"), directory)

    def now(self):
        """The time by which keys expire, which is not this machine's if the data is newer."""
        client = self.node.client()
        client.set("now", "", pxat=FAR_MS)
        return FAR_MS - client.pttl("now")

    def describe(self, keys):
        """Each key that exists, with its value and its deadline in seconds since 1970, or 0."""
        client = self.node.client()
        found = {key: (client.get(key), client.pttl(key)) for key in keys}
        now = self.now()
        return {key: [value, 0 if left < 0 else (now + left) // 1000]
                for key, (value, left) in found.items() if value is not None}


class Coordinator(Sample):
    def make_node(self, directory):
        return CoordinatorNode(directory)

    def connect(self, session=None):
        """Stopping the client ends its session, unless the node has stopped first."""
        client = KazooClient(f"{HOST}:{self.node.port}", timeout=600, client_id=session,
                             auth_data=PASSWORD)
        client.start(PATIENCE)
        return client

    def describe(self, client, path="/"):
        data, stat = client.get(path)
        acl = [[entry.perms, *entry.id] for entry in client.get_acls(path)[0]]
        tree = {path: {"data": data and data.hex() or repr(data), "stat": list(stat), "acl": acl}}
        for child in client.get_children(path):
            tree |= self.describe(client, f"{path.rstrip('/')}/{child}")
        return tree


class Overseer(Sample):
    def make_node(self, directory):
        return Node(1, self.command("synod-overseer"), directory)

    def act(self, action, **parameters):
        reply = solr.must(solr.act(self.node, action, **parameters))
        del reply["responseHeader"]
        return reply

    def describe(self, tasks):
        eventually("an empty queue", lambda: self.act("OVERSEERSTATUS")["overseer_queue_size"] == 0)
        status = self.act("OVERSEERSTATUS")
        return {"cluster": solr.cluster(self.node),
                "operations": status["overseer_operations"] | status["collection_operations"],
                "tasks": {task: self.act("REQUESTSTATUS", requestid=task) for task in tasks}}


class Registry(Sample):
    groups = 2

    def make_node(self, directory):
        return Node(1, self.command("synod-registry"), directory)

    def call(self, method, path, service, **parameters):
        return naming.must(naming.call(self.node, method, path, service, **parameters))

    def describe(self):
        services = {}
        for name in self.call("GET", "/service/list", "", pageNo=1, pageSize=100)["doms"]:
            instances = self.call("GET", "/instance/list", name)
            del instances["lastRefTime"]
            services[name] = {"service": self.call("GET", "/service", name), "list": instances}
        return services


class Bank(Sample):
    groups = 2

    def make_node(self, directory):
        node = AdminReadyNode(1, self.command("synod-bank"), directory)
        node.command = [word for word in node.command
                        if not word.startswith(("--listen", "--timeout_ms"))]
        node.command.append(f"--port={node.port}")
        return node

    def call(self, **request):
        with socket.create_connection((HOST, self.node.port), PATIENCE) as client:
            client.sendall(json.dumps(request).encode() + b"\n")
            return json.loads(client.makefile().readline())

    def describe(self, names):
        """Each account and its owner, once no transfer is under way."""
        def settled():
            accounts = {name: self.call(account=name)["account"] for name in names}
            return not any("sending" in account for account in accounts.values())
        eventually("the transfers", settled)
        return {name: self.call(account=name)["account"] | self.call(verb="OWNER", account=name)
                for name in names}
