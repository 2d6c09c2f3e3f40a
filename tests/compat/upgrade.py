"""The program behind scripts/test-upgrade: upgrade.py OLD_RELEASE OLD_KV NEW_KV DIRECTORY."""
import contextlib
import hashlib
import json
import pathlib
import re
import secrets
import shutil
import signal
import sys
import time

import network
from hosted_node import PASSWORD, PEER_PORT, HostedNode
from kv_load import Load
from nodes import TOKEN
from processes import PATIENCE, eventually

GROUPS = range(4)
WRITES_PER_STEP = 60  # Through each running node.
INSECURE = "--insecure_network"

# Release 1.0 does not keep the manifest's copy up, so a node that went back to it says this later.
STALE_COPY = "synod.manifest.copy was damaged or out of date"


def require(holds, complaint):
    if not holds:
        raise AssertionError(complaint)


def status(node):
    return node.ask("GET", "/api/v1/status")[1]


def run_job(node, path, **body):
    """Whether the admin server's job succeeded."""
    code, job = node.ask("POST", f"/api/v1/{path}", json.dumps(body))
    require(code == 202, f"node {node.number} refuses {path}: {job}")

    def outcome():
        state = node.ask("GET", f"/api/v1/jobs/{job['job']}")[1]["state"]
        return state != "running" and state
    return eventually(f"{path} on node {node.number}", outcome) == "succeeded"


class Cluster:
    """Three nodes under load. Each step ends with a check that all serve and have every write."""

    def __init__(self, old_release, old, new, directory):
        self.old_release, self.old, self.new = old_release, old, new
        self.directory = directory
        self.began = time.monotonic()
        (directory / "token").write_text(TOKEN)
        (directory / "token").chmod(0o600)
        (directory / "password").write_text(PASSWORD)
        members = ",".join(f"{number}@10.0.0.{number}:{PEER_PORT}" for number in (1, 2, 3))
        command = [old, f"--members={members}", f"--groups={len(GROUPS)}", "--timeout_ms=5000",
                   "--balance_masters=false", "--segment_size=1MiB", "--disk_reserve=0",
                   "--checkpoint_commands=500", "--retain_bytes=0", "--transfer_timeout_ms=2000"]
        self.nodes = [HostedNode(number, command, directory) for number in (1, 2, 3)]
        self.load = Load(self.nodes)

    def close(self):
        self.load.stop()
        for node in self.running():
            node.process.kill()
            node.process.wait()

    def running(self):
        return [node for node in self.nodes if node.process]

    def is_old(self, node):
        return node.command[0] == self.old

    def say(self, text):
        stage = " ".join("old" if self.is_old(node) else "new" for node in self.nodes)
        print(f"{time.monotonic() - self.began:5.1f} s  [{stage}]  {text}", flush=True)

    def found(self):
        self.say("founding the cluster")
        for node in self.nodes:
            node.start()
        self.load.start()
        self.check()

    def await_writes(self):
        """Until every running node has acknowledged more writes, and each group has chosen some."""
        witness = self.running()[0]
        for node in self.running():
            eventually(f"node {node.number} to be ready", node.is_ready)
        goals = {node: self.load.acknowledged(node) + WRITES_PER_STEP for node in self.running()}
        chosen = [witness.group(group)["chosen_instance"] for group in GROUPS]
        for node, goal in goals.items():
            eventually(f"writes through node {node.number}",
                       lambda: node.is_ready() and self.load.acknowledged(node) >= goal)
        for group in GROUPS:
            eventually(f"writes in group {group}",
                       lambda: witness.group(group)["chosen_instance"] > chosen[group])

    def check(self):
        self.await_writes()
        for node in self.nodes:
            self.load.audit(node)
            if not self.is_old(node):
                self.check_releases(node)

    def check_releases(self, node):
        own = status(node).get("release")
        require(own and own != self.old_release, f"node {node.number} gives its release as {own}")
        wanted = {str(peer.number): self.old_release if self.is_old(peer) else own
                  for peer in self.nodes if peer is not node}
        eventually(f"node {node.number} to show its peers' releases as {wanted}", lambda: wanted
                   == {peer["node"]: peer.get("release") for peer in status(node)["peers"]})

    def switch(self, node, program, how=signal.SIGTERM):
        self.say(f"{'upgrading' if program == self.new else 'taking back'} node {node.number}, "
                 f"after {how.name}")
        self.restart(node, program, [INSECURE] if program == self.new else [], how)

    def restart(self, node, program, flags, how=signal.SIGTERM):
        """The node must keep its log and its place: being readmitted would hide a loss."""
        members = [node.group(group)["members"] for group in GROUPS]
        node.end(how)
        self.await_writes()
        node.command[0], node.flags = program, flags
        logged = node.log.stat().st_size
        node.start()
        self.check()
        said = self.log_since(node, logged).replace(STALE_COPY, "")
        alarm = re.search(r".*(damaged|old copy|twin|Corruption).*", said)
        require(not alarm, f"node {node.number} distrusts its data: {alarm and alarm[0]}")
        require([node.group(group)["members"] for group in GROUPS] == members,
                f"node {node.number} had to be readmitted")

    def lead(self, node):
        self.say(f"node {node.number} leads every group")

        def leads(group):
            return node.group(group)["master"] == str(node.number)

        def serves_as_master():
            for group in GROUPS:
                if not leads(group) and not run_job(node, f"groups/{group}/transfer",
                                                    to=node.number):
                    return False
            self.check()
            return all(map(leads, GROUPS))
        eventually(f"node {node.number} to serve as the master", serves_as_master)

    def transfer(self, node, wipe):
        """Leaves the node behind the others' trimmed logs, so that it needs their checkpoints."""
        self.say(f"node {node.number} is {'wiped' if wipe else 'left behind'}, "
                 "and fetches the other release's checkpoints")
        node.end()
        if wipe:
            shutil.rmtree(self.directory / str(node.number))
        self.await_writes()
        for source in self.running():
            self.trim(source)
        logged = node.log.stat().st_size
        node.start()
        self.check()
        installed = re.findall(r"group (\d+): installing the checkpoint",
                               self.log_since(node, logged))
        require(set(map(int, installed)) == set(GROUPS),
                f"node {node.number} installed checkpoints only in groups {installed}")
        eventually(f"node {node.number} to vote again", lambda: all(
            each.group(group)["members"]["voters"] == ["1", "2", "3"]
            for each in self.nodes for group in GROUPS))

    @staticmethod
    def trim(node):
        chosen = [node.group(group)["chosen_instance"] for group in GROUPS]
        eventually(f"a trim on node {node.number}", lambda: run_job(node, "checkpoint") and all(
            node.group(group)["trimmed_instance"] >= chosen[group] for group in GROUPS))

    def refuse_open_port(self, node):
        self.say(f"node {node.number} is upgraded with no new flag, and does not start")
        node.end(signal.SIGTERM)
        logged = node.log.stat().st_size
        node.command[0] = self.new
        node.flags = [f"--password_file={self.directory}/password"]
        node.start()
        require(node.process.wait(PATIENCE) == 1 and "cluster_key_file" in
                self.log_since(node, logged), f"node {node.number} opened its port to strangers")
        node.command[0], node.flags = self.old, []
        node.start()
        self.check()

    def write_keys(self, node, *keys):
        """Returns the flag that names the node's key file."""
        path = self.directory / f"key-{node.number}"
        path.write_text("".join(f"{key}\n" for key in keys))
        return f"--cluster_key_file={path}"

    def await_security(self, node, keys, accepts_plaintext, plaintext_peers=()):
        wanted = {"certificates": False, "accepts_plaintext": accepts_plaintext,
                  "keys": [hashlib.sha256(key.encode()).hexdigest()[:8] for key in keys],
                  "plaintext_peers": [str(peer.number) for peer in plaintext_peers]}
        eventually(f"node {node.number} to show {wanted}",
                   lambda: status(node)["security"] == wanted)

    def add_key(self, node, key, plaintext_peers):
        self.say(f"node {node.number} gets the key, and accepts both kinds of connection")
        self.restart(node, self.new, [INSECURE, self.write_keys(node, key)])
        self.await_security(node, [key], True, plaintext_peers)

    def require_key(self, node, key):
        self.say(f"node {node.number} requires the key")
        self.restart(node, self.new,
                     [self.write_keys(node, key), f"--password_file={self.directory}/password"])
        self.await_security(node, [key], False)
        require(node.ask("GET", "/api/v1/status", token=None)[0] == 401,
                f"node {node.number} shows its status to strangers")

    def reload_keys(self, node, *keys):
        self.say(f"node {node.number} reloads {len(keys)} of the keys")
        self.write_keys(node, *keys)
        require(node.ask("POST", "/api/v1/tls/reload")[0] == 200, "the reload failed")
        self.await_security(node, keys, False)
        self.check()

    def shut_out(self, node, program, flags, refusal):
        """The node, which is down, comes back unfit for a while. The others log `refusal`."""
        self.say(f"node {node.number} is shut out: {refusal}")
        fit = node.command[0], node.flags
        others = self.running()
        eventually(f"node {node.number} to be missed", lambda: not any(
            self.sees(other, node) for other in others))
        logged = {other: other.log.stat().st_size for other in others}
        node.command[0], node.flags = program, flags
        node.start()
        for other in others:
            goal = self.load.acknowledged(other) + WRITES_PER_STEP
            eventually(f"node {other.number} to refuse node {node.number}",
                       lambda: refusal in self.log_since(other, logged[other]))
            eventually("writes", lambda: self.load.acknowledged(other) >= goal)
            require(not self.sees(other, node), f"node {other.number} let node {node.number} in")
        require(not any(peer["up"] for peer in status(node)["peers"]), "it has reached a peer")
        node.end()
        node.command[0], node.flags = fit

    @staticmethod
    def sees(node, other):
        return any(peer["up"] for peer in status(node)["peers"]
                   if peer["node"] == str(other.number))

    def finish(self):
        self.load.stop()
        for node in self.nodes:
            self.load.audit(node)
        for node in self.nodes:
            node.end(signal.SIGTERM)
        print(f"No write was lost or repeated: {self.load.summary()}.")

    @staticmethod
    def log_since(node, offset):
        return node.log.read_bytes()[offset:].decode(errors="replace")


def upgrade(cluster):
    one, two, three = cluster.nodes
    cluster.found()
    cluster.refuse_open_port(one)
    # In each mixed stage one node is alone in its release, so its sources are of the other.
    for upgraded, how, alone, other in ((one, signal.SIGTERM, one, two),
                                        (two, signal.SIGKILL, three, two)):
        cluster.switch(upgraded, cluster.new, how)
        cluster.lead(other)
        cluster.transfer(alone, wipe=False)
        cluster.transfer(alone, wipe=True)
        cluster.lead(alone)
    cluster.switch(three, cluster.new)
    for how in (signal.SIGTERM, signal.SIGKILL):
        cluster.switch(two, cluster.old, how)
        cluster.lead(two)
        cluster.switch(two, cluster.new, how)


def secure(cluster):
    one, two, three = cluster.nodes
    old_key, new_key = secrets.token_hex(32), secrets.token_hex(32)
    cluster.switch(three, cluster.old)  # So the key meets a keyless node of each release.
    cluster.add_key(one, old_key, plaintext_peers=[two, three])
    cluster.add_key(two, old_key, plaintext_peers=[three])
    cluster.add_key(three, old_key, plaintext_peers=[])
    for node in cluster.nodes:
        cluster.await_security(node, [old_key], True)
    for node in cluster.nodes:
        cluster.require_key(node, old_key)
    for keys in ((new_key, old_key), (new_key,)):
        for node in cluster.nodes:
            cluster.reload_keys(node, *keys)

    three.end(signal.SIGTERM)
    cluster.shut_out(three, cluster.old, [], "requires TLS, but was dialled without it")
    cluster.write_keys(three, old_key)
    cluster.shut_out(three, cluster.new, three.flags, "proved none of this node's cluster keys")
    cluster.write_keys(three, new_key)
    three.start()
    cluster.check()


if __name__ == "__main__":
    network.isolate()
    with contextlib.closing(Cluster(*sys.argv[1:4], pathlib.Path(sys.argv[4]))) as nodes:
        try:
            upgrade(nodes)
            secure(nodes)
            nodes.finish()
        except AssertionError as failure:
            sys.exit(f"FAILED: {failure}")
