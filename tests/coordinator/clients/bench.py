"""Measures three synod-coordinator nodes beside three nodes of Debian's ZooKeeper, with one
pipelining C client. It works under $TMPDIR. Set SYNOD_COORDINATOR and SYNOD_COORDINATOR_LOAD to
built programs to skip installing and building."""
import argparse
import contextlib
import os
import pathlib
import re
import signal
import statistics
import subprocess
import sys
import tempfile

from ensemble import ZOOKEEPER_MAIN, Ensemble, coordinator
from processes import spawn

# Debian's service sets no heap size and no collector either.
ZOOKEEPER = ["java", *ZOOKEEPER_MAIN]
ZOOKEEPER_SETTINGS = ["admin.enableServer=false", "forceSync=yes"]
ROLES = ("leader", "follower")


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/bench-coordinator", description=__doc__)
    for name, default, most, meaning in [
            ("warm_up", 60, 3600, "seconds of load on ZooKeeper before the runs; Synod gets 1/4"),
            ("runs", 5, 100, "runs of each system through its leader, and through a follower"),
            ("seconds", 5, 3600, "the length of a run"),
            ("window", 1000, 100_000, "writes in flight"),
            ("value_bytes", 100, 100_000, "the size of a write")]:
        def number(text, most=most):
            if not (text.isdecimal() and 1 <= int(text) <= most):
                raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {most}")
            return int(text)
        parser.add_argument(f"--{name}", type=number, default=default, metavar="N",
                            help=f"{meaning} (default {default})")
    parser.add_argument("--parse_only", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def write(server, seconds, options):
    """Writes per second."""
    with spawn([os.environ["SYNOD_COORDINATOR_LOAD"], server.address, str(seconds),
                str(options.window), str(options.value_bytes)], stdout=subprocess.PIPE) as client:
        output = client.communicate()[0]
    if client.returncode != 0:
        sys.exit(f"error: the client failed. Its server said:\n{server.output()[-2000:]}")
    return float(output)


def resident_mb(ensemble):
    statuses = [pathlib.Path(f"/proc/{server.process.pid}/status").read_text()
                for server in ensemble.servers]
    return sum(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) for status in statuses) * 1024 / 1e6


def measure(systems, options):
    """Each system's rates by role, and its memory after each run."""
    for name, seconds in [("ZooKeeper", options.warm_up), ("Synod", options.warm_up // 4)]:
        rates = [write(systems[name].with_role(role), max(seconds // 4, 1), options)
                 for role in ROLES * 2]
        print(f"Warming up {name}:", ", ".join(f"{rate:,.0f}" for rate in rates), "writes/s")

    rates = {(name, role): [] for name in systems for role in ROLES}
    memory = {name: [] for name in systems}
    for run in range(options.runs):
        for role in ROLES:
            for name in sorted(systems, reverse=run % 2 == 1):
                rate = write(systems[name].with_role(role), options.seconds, options)
                rates[name, role].append(rate)
                memory[name].append(resident_mb(systems[name]))
                print(f"Run {run + 1}, {name}, {role}: {rate:,.0f} writes/s, "
                      f"{memory[name][-1]:,.0f} MB")
    return rates, memory


def print_row(title, ours, theirs, target, is_met):
    ratio = statistics.median(ours) / statistics.median(theirs)
    cells = [f"{statistics.median(figures):,.0f} ({min(figures):,.0f} to {max(figures):,.0f})"
             for figures in (ours, theirs)]
    print(f"| {title} | {' | '.join(cells)} | {ratio:.2f} | "
          f"{target}: {'met' if is_met(ratio) else 'missed'} |")


def main():
    options = parse_arguments()
    if options.parse_only:
        return
    sys.stdout.reconfigure(line_buffering=True)
    for ending in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="synod-bench-"))
        kind = subprocess.check_output(["stat", "-f", "-c", "%T", directory], text=True).strip()
        print(f"{len(os.sched_getaffinity(0))} cores, {kind} at {directory}, "
              f"{options.window} writes of {options.value_bytes} bytes in flight")
        if kind in ("tmpfs", "ramfs"):
            print("warning: a sync costs nothing there. Set TMPDIR to a directory on a disk.")
        rates, memory = measure({
            "ZooKeeper": stack.enter_context(
                Ensemble(f"{directory}/zookeeper", ZOOKEEPER, settings=ZOOKEEPER_SETTINGS)),
            "Synod": stack.enter_context(Ensemble(f"{directory}/synod", [coordinator()])),
        }, options)

    print("\n| Median (range) | Synod | ZooKeeper | Ratio | Target |\n|---|--:|--:|--:|---|")
    for role in ROLES:
        print_row(f"Writes/s through the {role}", rates["Synod", role], rates["ZooKeeper", role],
                  "2 or more", lambda ratio: ratio >= 2)
    print_row("Resident MB, three nodes", memory["Synod"], memory["ZooKeeper"],
              "0.25 or less", lambda ratio: ratio <= 0.25)


if __name__ == "__main__":
    main()
