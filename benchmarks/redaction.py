"""How much of the corpus's text the redactor alters, and what that costs.

The corpus is public, so nearly all that is altered is ordinary text, or a made-up secret in a test.
"""

import argparse
import random
import time
from collections import Counter

from benchmarks import runs
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.logs.files import Logs
from stallwatch.streams.logs.manifest import Manifest

FIELDS = ("args", "output", "text")


class Uncut(Intake):
    """An intake that keeps long texts whole, and counts the lines that it alters."""

    def __init__(self):
        super().__init__(b"benchmark")
        self.counts = Counter()
        self.altered = Counter()
        self.seconds = 0.0

    def _cut(self, text):
        return text

    def admit(self, draft, now):
        start = time.process_time()
        event = super().admit(draft, now)
        self.seconds += time.process_time() - start
        before = [line for field in FIELDS for line in lines_in(draft.get(field))]
        after = [line for field in FIELDS for line in lines_in(getattr(event, field, None))]
        self.counts["lines"] += len(before)
        self.counts["events"] += bool(before)
        if any("[secret:" in line for line in after):
            gone = Counter(before) - Counter(after)
            self.altered += gone
            self.counts["altered events"] += bool(gone)
        return event


def lines_in(value):
    if isinstance(value, str):
        yield from value.splitlines()
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from lines_in(item)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--show", type=int, default=0, metavar="N", help="print N of the altered lines, as they were")
    options = parser.parse_args()
    intake = Uncut()
    for run in runs.corpus(options.data, options.unpacked):
        for _ in Logs([run.path], intake, Manifest(), lambda _: None).batches():
            pass
    counts = intake.counts
    altered = intake.altered.total()
    print(f"{altered:,} of {counts['lines']:,} lines are altered ({altered / counts['lines']:.4%})")
    print(f"{counts['altered events']:,} of {counts['events']:,} events with text are altered")
    print(f"the intake took {intake.seconds:.1f} s of CPU")
    lines = list(intake.altered.elements())
    for line in random.Random(0).sample(lines, min(options.show, len(lines))):
        print(ascii(line.strip()[:150]))


if __name__ == "__main__":
    main()
