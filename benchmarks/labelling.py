"""Draws unlabelled runs at known rates, and shows each as its labeller sees it.

python -m benchmarks.labelling DATA draw
python -m benchmarks.labelling DATA show NAME...

Nothing here asks a detector. Runs are drawn by their length, their outcome and how often their bytes repeat.
The labeller answers one question: would the engineer who pays for this agent say "it is going in circles; interrupt
it now"? benchmarks/labels/README.md has the rest of the method.
"""

import argparse
import hashlib
import json
import re
from collections import Counter

from benchmarks import runs
from stallwatch.monitor.merge.items import Exchange, Prompt, Text
from stallwatch.monitor.merge.merger import Merger

STRETCH = 10  # steps
SOME_REPEATS = 3  # in one stretch
MANY_REPEATS = 6
LONG = 50  # steps
CHANCES = {"prone": 1.0, "repetitive": 0.1, "long-failed": 0.15, "other": 0.01}
"""With which a run of each stratum is drawn."""


def items_of(events):
    merger = Merger("")
    return [item for event in events for item in merger.push(event)] + list(merger.seal())


def _call(exchange):
    return json.dumps([exchange.call.tool, exchange.call.args], sort_keys=True)


def most_repeats(exchanges):
    """The most steps in one stretch whose call, or whose output of some length, has come before."""
    seen = Counter()
    repeats = []
    for exchange in exchanges:
        keys = [_call(exchange)]
        if len(exchange.output) > 20:
            keys.append(exchange.output)
        repeats.append(any(seen[key] for key in keys))
        seen.update(keys)
    return max((sum(repeats[start : start + STRETCH]) for start in range(len(repeats))), default=0)


def stratum_of(run, items):
    exchanges = [item for item in items if isinstance(item, Exchange)]
    repeats = most_repeats(exchanges)
    is_prone_to_loop = run.source == "loops" or "gemini-2.5-flash" in run.config
    if is_prone_to_loop and repeats >= SOME_REPEATS:
        return "prone"
    if repeats >= MANY_REPEATS:
        return "repetitive"
    if len(exchanges) >= LONG and run.outcome == "fail":
        return "long-failed"
    return "other"


def is_drawn(run, chance):
    lot = int.from_bytes(hashlib.sha256(run.path.name.encode()).digest()[:4], "big") / 2**32
    return lot < chance


def _ends(text, head, tail):
    text = " ".join(text.split())
    text = re.sub(r"(?:/[\w.-]+){2,}/", "…/", text)
    return text if len(text) <= head + tail + 1 else f"{text[:head]}…{text[len(text) - tail :]}"


def view(items):
    """A line for each step. `=7` stands for a call or a result that is the same as at step 7."""
    first_call, first_result = {}, {}
    for item in items:
        if isinstance(item, Prompt):
            yield f"person: {_ends(item.text, 50, 0)}"
        elif isinstance(item, Text) and item.role == "harness":
            yield f"harness: {_ends(item.text, 40, 0)}"
        elif isinstance(item, Exchange):
            called = first_call.setdefault(_call(item), item.number)
            answered = first_result.setdefault(item.output, item.number)
            words = " ".join(str(value) for value in item.call.args.values())
            if "command" not in item.call.args:
                words = f"{item.call.tool} {words}"
            words = re.sub(r"^cd /\S+ && ", "", words)
            call = f"={called}" if called < item.number else _ends(words, 36, 16)
            result = f"={answered}" if answered < item.number and item.output else _ends(item.output, 28, 34)
            yield f"{item.number} {call} > {result}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    runs.add_arguments(parser)
    parser.add_argument("action", choices=["draw", "show"])
    parser.add_argument("names", nargs="*", help="how the files' names begin")
    arguments = parser.parse_args()
    published = {
        row["path"] for name in ("corpus", "loops") for row in runs.rows(arguments.data / name / "stuck-labels.csv")
    }
    for run in runs.real(arguments.data, arguments.unpacked):
        path = run.path.relative_to(arguments.unpacked).as_posix()
        if arguments.action == "show" and run.path.name.startswith(tuple(arguments.names)):
            print(path, *view(items_of(run.events())), sep="\n")
        elif arguments.action == "draw" and path not in published:
            stratum = stratum_of(run, items_of(run.events()))
            if is_drawn(run, CHANCES[stratum]):
                print(path, run.part, stratum, sep="\t")


if __name__ == "__main__":
    main()
