"""Runs the README's program, on a free port and in a directory of its own."""
import os
import subprocess
from pathlib import Path

from processes import HOST, PATIENCE, free_ports


def test_the_program_prints_5_and_then_10(tmp_path):
    program = os.environ["README_EXAMPLE"]
    assert HOST.encode() + b":7" not in Path(program).read_bytes(), "its port was not replaced"
    environment = {**os.environ, "ADDRESS": f"{HOST}:{free_ports(1)[0]}"}
    for expected in (b"5\n", b"10\n"):
        assert expected == subprocess.check_output(
            [program], cwd=tmp_path, env=environment, timeout=PATIENCE)
