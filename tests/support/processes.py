"""Child processes, free loopback ports and bounded waits."""
import ctypes
import os
import signal
import socket
import subprocess
import time

HOST = "127.0.0.1"
PATIENCE = 60  # Seconds: the bound of every wait.

# Nothing can reach a port in a network namespace of its own. A chroot allows no user namespace.
ISOLATED = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() != 0 else [])]

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl
_reservations = []


def eventually(what, attempt):
    """Returns the first true result of `attempt`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := attempt()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {PATIENCE} s for {what}")
        time.sleep(0.02)
    return result


def _reserve(port):
    """Takes the same reservation as tests/support/free_port.h, until this process ends."""
    reservation = socket.socket(socket.AF_UNIX)
    try:
        reservation.bind(f"\0synod-test-port-{port}".ljust(108, "\0"))
        with socket.socket() as probe:
            probe.bind((HOST, port))
    except OSError:
        reservation.close()
        return False
    _reservations.append(reservation)
    return True


def free_ports(count):
    """Consecutive ports, below those that Linux gives to outgoing connections."""
    ports = []
    for i in range(20000):
        port = 12000 + (os.getpid() * 61 + i) % 20000
        if ports and ports[-1] != port - 1:
            ports = []
        if _reserve(port):
            ports.append(port)
        if len(ports) == count:
            return ports
    raise RuntimeError("no free loopback ports")


def spawn(arguments, **options):
    """Starts a process that is killed when the calling thread ends."""
    return subprocess.Popen(
        arguments, preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL), **options)
