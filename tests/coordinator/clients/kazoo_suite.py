"""Runs kazoo's own tests, from the installed package, against three coordinators."""
import os
import pathlib
import shlex
import socket
import sys
import tempfile

import kazoo
import pytest

import kazoo_races
from ensemble import coordinator
from processes import HOST, free_ports

EXPECTED = 298  # As many as ZooKeeper 3.8 passes of the same selection.
HUNG_SECONDS = 120  # After so long in one test, every thread's stack is printed.

# The one test of test_build.py skips itself everywhere but in kazoo's own CI.
LEFT_OUT_FILES = {"test_sasl.py", "test_gevent_handler.py", "test_eventlet_handler.py",
                  "test_build.py"}
LEFT_OUT_CLASSES = "not TestReconfig and not TestReadOnlyMode"


class Tally:
    passed = 0

    def pytest_runtest_logreport(self, report):
        self.passed += report.when == "call" and report.passed


def confine_to(ports):
    """Some tests expect port 9 to be closed or a name to be unknown. That is answered here, so
    that nothing is sent to another program or to a name server."""
    def check(event, arguments):
        if event == "socket.connect" and arguments[1] not in [(HOST, port) for port in ports]:
            raise ConnectionRefusedError(f"{arguments[1]} is not one of the test's servers")
        if event == "socket.getaddrinfo" and arguments[0] not in (HOST, HOST.encode()):
            raise socket.gaierror(socket.EAI_NONAME, f"{arguments[0]} is not looked up")
    sys.addaudithook(check)


def main(directory):
    # The harness runs `java ... ZOO_CFG`, and gives each server ten ports.
    java = directory / "java"
    java.write_text("#!/bin/bash\nexec setpriv --pdeathsig KILL "
                    f'{shlex.quote(coordinator())} "${{@: -1}}"\n')
    java.chmod(0o755)
    ports = free_ports(23)
    confine_to(ports)
    for name in [name for name in os.environ if name.startswith("ZOOKEEPER_")]:
        del os.environ[name]
    os.environ.update(PATH=f"{directory}:{os.environ['PATH']}", ZOOKEEPER_VERSION="3.8.0",
                      ZOOKEEPER_CLASSPATH="unused", ZOOKEEPER_PORT_OFFSET=str(ports[0]))

    tests = pathlib.Path(kazoo.__file__).parent / "tests"
    files = [str(file) for file in sorted(tests.glob("test_*.py"))
             if file.name not in LEFT_OUT_FILES]
    tally = Tally()
    # It stops at a failure. With a broken ensemble, CTest would end it before it prints why.
    status = pytest.main(["-q", "-x", "-p", "no:cacheprovider", "--disable-warnings", "-rfEs",
                          "-o", f"faulthandler_timeout={HUNG_SECONDS}", "-k", LEFT_OUT_CLASSES,
                          *sys.argv[1:], *files], plugins=[tally, kazoo_races])
    print(f"{tally.passed} of {EXPECTED} passed")
    return 0 if status == 0 and tally.passed == EXPECTED else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="synod-test-") as temporary:
        sys.exit(main(pathlib.Path(temporary)))
