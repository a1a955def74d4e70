"""How near real logs come to the limits: python -m benchmarks.limits DATA"""

import argparse
import json
import zlib
from collections import Counter
from contextlib import suppress

from benchmarks import runs


def shape(record):
    """Its number of values, and its depth."""
    values, depth, level = 0, 0, [record]
    while level := [held for held in level if isinstance(held, dict | list)]:
        level = [item for held in level for item in (held.values() if isinstance(held, dict) else held)]
        values, depth = values + len(level), depth + 1
    return values, depth


def extremes(log):
    try:
        records = [(len(log), json.loads(log))]
    except ValueError:
        records = []
        for line in log.splitlines():
            with suppress(ValueError):
                records.append((len(line), json.loads(line)))
    shapes = [shape(record) for _, record in records]
    times = (record.get("timestamp") for _, record in records if isinstance(record, dict))
    minutes = Counter(time[:16] for time in times if isinstance(time, str))
    return {
        "bytes in a line or document": max(size for size, _ in records),
        "values in one": max(values for values, _ in shapes),
        "levels of nesting": max(depth for _, depth in shapes),
        "times its packed size": round(len(log) / len(zlib.compress(log))),
        "lines in a minute": max(minutes.values(), default=0),
    }


def main():
    runs.add_arguments(parser := argparse.ArgumentParser(description=__doc__))
    given = parser.parse_args()
    found = [extremes(run.path.read_bytes()) for run in runs.corpus(given.data, given.unpacked)]
    print(f"The most in {len(found):,} logs:")
    for name in found[0]:
        print(f"{max(each[name] for each in found):12,} {name}")


if __name__ == "__main__":
    main()
