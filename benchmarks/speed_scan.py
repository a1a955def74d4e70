"""The CPU time of `scan` on the Claude Code logs of the corpus, against a floor measured in the same run.

python -m benchmarks.speed_scan DATA [--agentlens PROGRAM]
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import runs

STALLWATCH = Path(sys.executable).with_name("stallwatch")
BARE_PASS = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        try: json.loads(line)
        except ValueError: pass
"""


def seconds(*command, home, input=b"", **variables):
    """Of CPU, with those of its children, and on the clock."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    environment = {"HOME": str(home), "PATH": os.defpath, **variables}
    subprocess.run(command, env=environment, input=input, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, time.monotonic() - began


def agentlens_seconds(program, home):
    with tempfile.TemporaryDirectory() as empty:  # or it would find its work done
        steps = (seconds(program, step, home=empty, CLAUDE_CONFIG_DIR=str(home)) for step in ("ingest", "waste"))
        return tuple(map(sum, zip(*steps, strict=True)))


def compare(contenders, rounds):
    """They take turns, and each one's best round counts. The first is the floor."""
    timed = [[measure() for measure in contenders.values()] for _ in range(rounds)]
    best = [min(times) for times in zip(*timed, strict=True)]
    for name, (cpu, clock) in zip(contenders, best, strict=True):
        print(f"| {name} | {cpu / best[0][0]:.1f} | {cpu / clock:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--agentlens", type=Path, help="the program of agentlens-cli, installed elsewhere")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        (logs := Path(home, "projects/corpus")).mkdir(parents=True)
        for run in runs.corpus(arguments.data, arguments.unpacked):
            if run.format == "claude-code":
                shutil.copy(run.path, logs)
        contenders = {
            "a bare `json.loads` pass": lambda: seconds(sys.executable, "-c", BARE_PASS, logs, home=home),
            "`scan --json`": lambda: seconds(STALLWATCH, "scan", "--json", logs, home=home),
        }
        if arguments.agentlens:
            contenders["agentlens `ingest` and `waste`"] = lambda: agentlens_seconds(arguments.agentlens, home)
        print("| | CPU time | cores busy |\n|---|---|---|")
        compare(contenders, arguments.rounds)


if __name__ == "__main__":
    main()
