"""The commands with which a sample's README begins."""
import os
import pathlib
import re
import subprocess

from processes import PATIENCE, free_ports

SAMPLES = pathlib.Path(__file__).parents[2] / "samples"


def run_walk_through(sample, program, port_prefix, directory):
    """Runs the README's first block on free ports, and compares its output with the second.

    The README's ports end in a node's number, and `port_prefix` matches the digits before it.
    """
    readme = (SAMPLES / sample / "README.md").read_text()
    script, expected = re.findall(r"```\w*\n(.*?)```", readme, re.DOTALL)[:2]
    written = sorted(set(re.findall(port_prefix, script)))
    tens = [port // 10 for port in free_ports(10 * (len(written) + 1)) if port % 10 == 0]
    free = dict(zip(written, tens))
    # In one pass, since a free port may itself hold the digits of another that is to be replaced.
    script = re.sub(port_prefix, lambda match: str(free[match[0]]), script)
    script = script.replace(f"build/bin/synod-{sample}", f"setpriv --pdeathsig KILL {program}")
    result = subprocess.run(["bash", "-ec", script], cwd=directory, text=True, capture_output=True,
                            timeout=2 * PATIENCE, env={**os.environ, "no_proxy": "*"})
    assert (result.returncode, result.stdout) == (0, expected), result.stderr
