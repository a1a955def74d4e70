"""Made-up agents with habits of their own, and runs of them."""

import json
import random
from datetime import UTC, datetime, timedelta

from stallwatch.batch.runs.run import TracingScan
from tests.support.engine import IDLE, INTAKE, NOW

START = datetime(2026, 1, 5, tzinfo=UTC)
COMMANDS = {
    "read": "cat src/part{}.py",
    "search": "grep -rn name{} src",
    "edit": "sed -i s/old/new/ src/part{}.py",
    "test": "pytest tests/test_{}.py",
    "fetch": "curl https://example.com/page{}",
    "loop": "make",
}
MOVES = {
    "careful": ["read", "read edit test", "search read", "edit test"],
    "hasty": ["search", "edit edit", "read edit", "edit"],
    "browsing": ["fetch", "fetch fetch"],
    "looping": ["loop"],
}


def story(session, steps, start=START, outcome=None, parent=None, **facts):
    """A finished session as standard events, in which each step costs a cent."""
    drafts = [
        {"type": "session", "harness": "made-up", **facts},
        {"type": "message", "role": "user", "text": "Fix it."},
    ]
    for number, step in enumerate(steps.split()):
        reply = f"{session}-{number}"
        result = {"output": "no rule", "exit_code": 2} if step == "loop" else {"output": f"text {number}"}
        drafts += [
            {"type": "usage", "reply": reply, "input": 100, "output": 10, "cost_usd": 0.01},
            {"type": "call", "tool": "bash", "args": {"command": COMMANDS[step].format(number)}, "reply": reply},
            {"type": "result", **result},
        ]
    drafts += [{"type": "end", "reason": "done"}, *[{"type": "outcome", "outcome": outcome}] * bool(outcome)]
    return [
        {"v": 1, "id": str(n), "session": session, "parent": parent, "time": f"{start + timedelta(seconds=n)}", **draft}
        for n, draft in enumerate(drafts)
    ]


def stories(style, count, name=None, hour=0, config=None, passes=None, tasks=None):
    """One an hour, each of a task of its own unless there are fewer `tasks`. The first `passes` of them pass."""
    name = name or style
    chance = random.Random(name)
    return [
        story(
            f"{name}-{number}",
            " ".join(chance.choices(MOVES[style], k=6)),
            START + timedelta(hours=hour + number),
            None if passes is None else "pass" if number < passes else "fail",
            config=config or style,
            task=f"task-{number % (tasks or count)}",
        )
        for number in range(count)
    ]


def admitted(sessions):
    return [INTAKE.admit(dict(draft), NOW) for drafts in sessions for draft in drafts]


def runs_of(sessions):
    scanning = TracingScan(IDLE)
    scanning.add(admitted(sessions), NOW.timestamp())
    return scanning.runs()


def write(folder, sessions):
    folder.mkdir(parents=True, exist_ok=True)
    for drafts in sessions:
        (folder / f"{drafts[0]['session']}.jsonl").write_text("".join(json.dumps(draft) + "\n" for draft in drafts))
    return folder
