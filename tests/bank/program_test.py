"""synod-bank as real processes."""
import contextlib
import json
import os
import pathlib
import re
import signal
import socket
import time

import pytest

from processes import HOST, PATIENCE, eventually, free_ports, spawn

README = pathlib.Path(__file__).resolve().parents[2] / "samples/bank/README.md"


class Bank:
    def __init__(self, directory, size):
        self.directory = directory
        self.ports = free_ports(size)
        self.members = ",".join(f"{i + 1}@{HOST}:{port}" for i, port in enumerate(free_ports(size)))
        self.processes = [self.start(i) for i in range(size)]

    def start(self, i):
        return spawn([os.environ["SYNOD_BANK"], f"--id={i + 1}", f"--members={self.members}",
                      f"--data_dir={self.directory}/{i}", "--groups=4", f"--port={self.ports[i]}",
                      "--segment_size=1MiB", "--disk_reserve=1MiB"])

    def talk(self, i, text):
        """The replies to `text`, up to the end of the connection."""
        def connect():
            with contextlib.suppress(ConnectionRefusedError):
                return socket.create_connection((HOST, self.ports[i]), PATIENCE)
        with eventually("the port", connect) as client:
            client.sendall(text.encode())
            client.shutdown(socket.SHUT_WR)
            return [json.loads(line) for line in client.makefile()]

    def call(self, i, request):
        def attempt():
            replies = self.talk(i, json.dumps(request) + "\n")
            return None if replies[0].get("retry") else replies
        return eventually("an answer", attempt)[0]

    def settles(self, i, name, balance):
        look = {"account": name}
        eventually(name, lambda: self.call(i, look)["account"] == {"balance": balance})


@pytest.fixture
def start(tmp_path):
    banks = []
    yield lambda size: banks.append(Bank(tmp_path, size)) or banks[0]
    for process in banks[0].processes:
        process.terminate()
    assert [process.wait(PATIENCE) for process in banks[0].processes] == [0] * len(banks[0].ports)


def test_the_requests_of_its_page_get_the_replies_there(start):
    bank = start(1)
    shown = re.findall(r"^bank '(.*)'\n(.*)$", README.read_text("utf-8"), re.M)
    assert len(shown) >= 5
    for request, reply in shown:
        request = json.loads(request.replace("'$now'", str(int(time.time()))))
        expected = json.loads(reply.removeprefix("# "))
        if "verb" in request:
            assert bank.call(0, request) == expected
        else:
            eventually(reply, lambda: bank.call(0, request) == expected)


def test_transfers_that_were_accepted_arrive_once_though_every_node_is_killed(start):
    bank = start(3)
    write = {"account": "ann", "first_tried": int(time.time())}
    bank.call(0, {**write, "verb": "DEPOSIT", "id": "in", "cents": 100})
    for step in range(12):
        transfer = {**write, "verb": "TRANSFER", "id": f"t{step}", "to": f"b{step % 4}", "cents": 5}
        assert "error" not in bank.call(step % 3, transfer)
        if step % 4 == 3:
            for process in bank.processes:
                process.kill()
            assert [process.wait(PATIENCE) for process in bank.processes] == [-signal.SIGKILL] * 3
            bank.processes = [bank.start(i) for i in range(3)]
            assert "error" not in bank.call(0, transfer)
    bank.settles(1, "ann", "40")
    for name in ("b0", "b1", "b2", "b3"):
        bank.settles(2, name, "15")


def test_lines_as_people_write_them_work_and_bad_ones_are_named(start):
    bank = start(1)
    look = '{"account": "ann"}'
    assert bank.talk(0, f"{look}\r\n\n  \r\n{look}") == [{"account": {}}] * 2
    for line, cause in (('{"acount": "ann"}', "acount"), ('{"verb": "STEAL"}', "STEAL"),
                        ('{"verb": 9}', "no such verb"), ('{"account": "a/b"}', "slash"),
                        ('{"verb": "DEPOSIT", "account": "a", "cents": -1}', "-1"),
                        ('{"verb": "DEPOSIT", "account": "a", "id": "x"}', "first_tried"),
                        (" " * 4095 + "{", "4096 bytes")):
        assert cause in bank.talk(0, line)[0]["error"]
    deposit = {"verb": "DEPOSIT", "account": "ann", "cents": 1, "id": "x",
               "first_tried": int(time.time())}
    assert len(bank.talk(0, f"POST / HTTP/1.1\r\n\r\n{json.dumps(deposit)}\n")) == 1
    assert bank.call(0, {"account": "ann"}) == {"account": {}}
