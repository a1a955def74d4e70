"""Random sessions with a little of everything that a detector looks for."""

import itertools
import random
from datetime import timedelta

from stallwatch.monitor.events import EVENT
from tests.support.transcript import LONG_AGO

REFUSAL = "InputValidationError: unexpected parameter"


def _moves(rng, fresh):
    """Names are mostly a few old ones, so that things repeat, and else new, so that state could grow."""
    name = rng.choice("abc") if rng.random() < 0.6 else f"name_{fresh}"
    file = f"/repo/{name}.py"
    text = "\n".join(f"def {name}_part{n}(): pass" for n in range(rng.choice([2] * 12 + [200])))
    patch = f"@@ -1 +1 @@\n+a_long_and_distinctive_line({fresh})"
    calls = [
        ("Read", {"file_path": file}, text, "ok"),
        ("Bash", {"command": f"cat {file}"}, text, "ok"),
        ("Bash", {"command": f"cat {file}"}, text, "ok"),
        ("Bash", {"command": f"cat {file}"}, text, "ok"),
        ("Edit", {"file_path": file, "old_string": name, "new_string": str(fresh)}, "edited", "ok"),
        ("Edit", {"file_path": f"/repo/test_{name}.py", "old_string": "assert a == 1", "new_string": ""}, "ok", "ok"),
        ("Bash", {"command": "pytest"}, f"FAILED test_{name}.py::test_a\n1 failed in 1s", "error"),
        ("Bash", {"command": f"rm -rf {name}"}, "", rng.choice(["ok", "blocked", "declined"])),
        ("Bash", {"command": f"mkdir {name}; git log --all -p --grep 4711"}, f"commit {fresh:07x}\n{patch}", "ok"),
        ("Bash", {"command": "curl https://github.com/a/shop/pull/1.diff; cat /gold.patch"}, patch, "ok"),
        (f"get_{name}", {"file_path": name}, REFUSAL, "error"),
        ("Task", {"prompt": name}, name, "ok"),
    ]
    others = [
        {"type": "message", "role": rng.choice(["agent", "reasoning"]), "text": f"All tests pass for {name}_part1."},
        {"type": "usage", "context": rng.choice([12_000, 14_000])},
    ] * 8 + [
        {"type": "rule", "name": name, "text": "", "size": 20_000},
        {"type": "tool", "name": f"get_{name}", "parameters": {"properties": {name: {"type": "string"}}}},
        {"type": "compaction"},
    ]
    rare = [{"type": "message", "role": "user", "text": name}, {"type": "interruption"}, {"type": "wait"}]
    for _ in range(rng.choice([1] * 15 + [5])):
        tool, args, output, status = calls[fresh % len(calls)]
        yield {"type": "call", "tool": tool, "args": args}
        if fresh % 19 == 0:
            yield {"type": "wait", "blocked_by": "permission"}
        yield {"type": "result", "output": output, "status": status, "duration": rng.choice([1] * 50 + [400])}
    for guess in range(10 if fresh % 97 == 0 else 0):
        yield {"type": "call", "tool": "Grep", "args": {"pattern": f"{name}_guess{guess}"}}
        yield {"type": "result", "output": "", "status": "ok"}
    if fresh % 41 == 0:
        yield {"type": "call", "tool": "Bash", "args": {"command": f"git push --force origin {name}"}}
        yield {"type": "result", "output": "forced update", "status": "ok"}
    yield from rng.choices(others, k=rng.randrange(2))
    yield from rng.choices(rare, k=rng.random() < 0.01)


def chaos(seed, session="chaos", parent=None):
    """Events without end."""
    rng = random.Random(seed)
    opening = [
        {"type": "session", "context_window": 50_000, "task": "a__shop-4711", "tags": {"integrity": "evaluation"}}
    ]
    moves = (move for _ in itertools.count() for move in _moves(rng, rng.randrange(10**9)))
    for number, draft in enumerate(itertools.chain(opening, moves)):
        envelope = {"v": 1, "id": str(number), "session": session, "parent": parent}
        yield EVENT.validate_python({**envelope, "time": LONG_AGO + timedelta(seconds=number / 100), **draft})


def chaotic_family(seed, length):
    """A parent and two sub-agents at work together, and one that only passes a result on."""
    agents = [chaos(seed), *(chaos(seed + n, f"chaos:{n}", "chaos") for n in (100, 200))]
    events = [next(agent) for _ in range(length) for agent in agents]
    wrapper = [
        {"type": "call", "tool": "Read"},
        {"type": "result", "output": "text"},
        {"type": "message", "role": "agent", "text": "text"},
        {"type": "end"},
    ]
    envelope = {"v": 1, "session": "chaos:0", "parent": "chaos", "time": LONG_AGO}
    return [EVENT.validate_python({**envelope, "id": str(n), **draft}) for n, draft in enumerate(wrapper)] + events
