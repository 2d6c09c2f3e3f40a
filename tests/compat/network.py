"""Hosts on a private network, each in a network namespace of its own."""
import ctypes
import os
import subprocess

from processes import PATIENCE, eventually, spawn

_CLONE_NEWNET = 0x40000000


def _run(*command):
    subprocess.run(command, check=True, timeout=PATIENCE)


def isolate():
    """Moves this process into a new namespace with a bridge. Call it before any thread starts."""
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    _run("ip", "link", "set", "lo", "up")
    _run("ip", "link", "add", "name", "hub", "up", "type", "bridge")
    _run("ip", "address", "add", "10.0.0.254/24", "dev", "hub")


class Host:
    """On the bridge of `isolate`. It ends with the thread that made it."""

    def __init__(self, number):
        self.ip = f"10.0.0.{number}"
        self._holder = spawn(["unshare", "--net", "sleep", "infinity"])
        namespace = f"/proc/{self._holder.pid}/ns/net"
        eventually("a namespace",
                   lambda: os.readlink(namespace) != os.readlink("/proc/self/ns/net"))
        self.enter = ["nsenter", f"--net={namespace}"]
        _run("ip", "link", "add", "name", f"port{number}", "up", "master", "hub", "type", "veth",
             "peer", "name", "eth0", "netns", str(self._holder.pid))
        _run(*self.enter, "ip", "address", "add", f"{self.ip}/24", "dev", "eth0")
        _run(*self.enter, "ip", "link", "set", "eth0", "up")
