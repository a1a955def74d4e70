"""The corpus as `fingerprint` and `compare` see it."""

import argparse
import pickle
import time
from pathlib import Path

from benchmarks import runs
from stallwatch.batch.runs.run import TracingScan, roots
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.logs.files import Logs
from stallwatch.streams.logs.manifest import Manifest


def parser(description):
    parsing = argparse.ArgumentParser(description=description)
    runs.add_arguments(parsing)
    parsing.add_argument("--cache", type=Path, help="keeps the traces, which take minutes; delete it after a change")
    return parsing


def corpus(arguments, watching=None):
    if arguments.cache and arguments.cache.exists():
        return roots(pickle.loads(arguments.cache.read_bytes()))
    paths = [run.path for run in runs.corpus(arguments.data, arguments.unpacked)]
    (manifest := arguments.unpacked / "manifest.csv").write_bytes((arguments.data / "corpus/manifest.csv").read_bytes())
    scanning = TracingScan(idle=1800, watching=watching)
    for batches in Logs(paths, Intake(b"benchmark"), Manifest(manifest), print):
        scanning.add((event for batch in batches for event in batch), time.time())
    if arguments.cache:
        arguments.cache.write_bytes(pickle.dumps(scanning.runs()))
    return roots(scanning.runs())


def by_config(some):
    configs = sorted({run.record.config for run in some})
    return {config: [run for run in some if run.record.config == config] for config in configs}
