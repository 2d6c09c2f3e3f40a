"""The benchmark's client. The comparison itself is too long, and too noisy, to be a test."""
import os
import subprocess

import wire
from processes import PATIENCE


def run_load(server):
    return subprocess.run([os.environ["SYNOD_COORDINATOR_LOAD"], server.address, "1", "1000", "7"],
                          capture_output=True, text=True, timeout=2 * PATIENCE)


def test_it_reports_no_more_than_was_written(shared_ensemble):
    server = shared_ensemble.with_role("follower")
    result = run_load(server)
    assert result.returncode == 0, result.stderr
    client = wire.connect(server).sync()
    znodes = [client.get(f"/load-{i}") for i in range(100)]
    assert {data for data, _ in znodes} == {b"x" * 7}
    assert 0 < float(result.stdout) <= sum(stat.version for _, stat in znodes)


def test_a_refused_write_fails_the_run(ensemble):
    server = ensemble.leader()
    wire.connect(server).must(wire.create("/load-0", acls=wire.acl(permissions=1)))
    result = run_load(server)
    assert (result.returncode, result.stdout) == (1, "")
    assert "setData: not authenticated" in result.stderr
