"""Whether a real loop alerts at the same step when another harness's log tells it.

python -m benchmarks.rewriting DATA [--list]

Each run that is labelled as stuck is retold up to a little after its alert. A command stays a command. A read, a write
and an edit become the other harness's own tools, in its own words. What it has no tool for is done in its shell.

A log without exit codes cannot express a failure without words or another tool's refusal, so those loops are left out
for it.
"""

import argparse
import re
import shlex
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import runs
from benchmarks.scenarios.formats import FORMATS
from benchmarks.scenarios.story import Step as Told
from benchmarks.scenarios.story import Story
from stallwatch.monitor.session import Session

WITHIN = 2  # steps
AFTER = 6  # steps beyond the alert that are retold
# The old SWE-agent can only edit a file that it has open, and by line numbers, which a log of another kind lacks.
TARGETS = [name for name in FORMATS if name != "swe-agent-old"]
WITHOUT_EXIT_CODES = ("atif", "swe-agent")
ONLY_SHELL = ("atif", "mini-swe-agent")
_NUMBERED = re.compile(r"^ *(\d+)(?:[:\t→]| )(.*)$", re.MULTILINE)


def first_alert(events):
    """The first `stuck` alert of the first session, with all its steps."""
    session = Session(events[0].session)
    steps, alerts = [], []
    for event in (event for event in events if event.session == session.id):
        update = session.apply(event)
        steps += update.steps
        alerts += [alert for alert in update.alerts if alert.kind == "stuck"]
    return (alerts[0] if alerts else None), steps


def retold(step, harness, cwd):
    """A step in no harness's words."""
    action, output = step.action, step.output
    code = int(bool(step.result.failure))
    if action.in_shell:
        args = step.exchange.call.args
        command = args.get("command") or args.get("cmd")
        return Told("shell", command if isinstance(command, str) else action.subject, output, code)
    path = (action.targets or ["."])[0].removeprefix(f"{cwd}/").lstrip("/")
    if step.operation == "read" and not code:
        lines = {int(number): text for number, text in _NUMBERED.findall(output)}
        if len(lines) <= output.count("\n") / 2:
            lines = dict(enumerate(output.splitlines() or [""], 1))
        text = "\n".join(lines.get(number, "") for number in range(1, max(lines) + 1))
        return Told("read", path, text=text, first=min(lines), last=max(lines))
    if action.writes:
        return _retold_write(action.writes[0], path, output, code, harness)
    if step.operation == "search":
        found = "" if step.result.empty else output
        command = f"grep -rn {shlex.quote(action.pattern or '')} {shlex.quote(path)}"
        return Told("shell", command, found, 2 if code else int(not found))
    program = {"read": "cat", "list": "ls"}.get(step.operation, step.tool)
    return Told("shell", shlex.join([program, path if action.targets else step.argument_text]), output, code)


def _retold_write(write, path, output, code, harness):
    if write.kind == "create" and not code:
        return Told("write", path, text=write.new + "\n", new=write.new + "\n")
    if write.kind == "replace" and write.old and not (code and harness in ONLY_SHELL):
        return Told("edit", path, code=code, text=write.new, old=write.old, new=write.new)
    # By line numbers. A failure is told in the words of the original.
    script = "1c\\" + write.new.replace("\n", "\\n")
    if place := re.search(r'"(?:end|end_line|line)": (\d+)', write.new):
        script = place[1] + script[1:]
    return Told("shell", shlex.join(["sed", "-i", script, path]), output if code else "", code)


def alert_in(harness, name, prompt, steps, folder):
    folders = Counter(path.split("/")[1] for step in steps for path in step.targets if path.startswith("/"))
    story = Story(name, "", harness, "/" + max(folders, key=folders.get, default="work"))
    story.turn("user", prompt)
    for step in steps:
        story.add(retold(step, harness, story.cwd))
    suffix, render = FORMATS[harness]
    path = folder / f"{harness}-{name}{suffix}"
    path.write_text(render(story), encoding="utf-8", errors="replace")
    alert, _ = first_alert(runs.Run(path, "rewritten").events())
    return alert and alert.step


def shifts(run, folder):
    """By harness, the step of the original's alert and that of the retelling's. Nothing if calls do not carry it."""
    events = run.events()
    alert, steps = first_alert(events)
    if alert is None or not alert.related:
        return {}
    prompt = next((event.text for event in events if event.type == "message" and event.role == "user"), "Fix it.")
    name = run.path.name.split(".")[0]
    told = steps[: alert.step + AFTER]
    looping = [steps[number - 1] for number in (*alert.related, alert.step)]
    able = [harness for harness in TARGETS if can_express(harness, looping)]
    return {harness: (alert.step, alert_in(harness, name, prompt, told, folder)) for harness in able}


def can_express(harness, looping):
    """A log without exit codes cannot show a failure without words, nor that another harness's tool has refused."""
    failed = [step for step in looping if step.result.failure]
    return harness not in WITHOUT_EXIT_CODES or all(step.action.in_shell and step.output.strip() for step in failed)


def is_near(original, rewritten):
    return rewritten is not None and abs(rewritten - original) <= WITHIN


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--part", choices=["tuning", "all"], default="all")
    parser.add_argument("--list", action="store_true", help="also list those that are further off")
    arguments = parser.parse_args()
    loops = [run for run in runs.real(arguments.data, arguments.unpacked) if run.label == "stuck"]
    tried, near = Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for run in (run for run in loops if arguments.part in ("all", run.part)):
            found = shifts(run, Path(folder))
            tried.update(found.keys())
            near.update(harness for harness, steps in found.items() if is_near(*steps))
            far = {harness: steps for harness, steps in found.items() if not is_near(*steps)}
            if arguments.list and far:
                print(run.path.name, far)
    print(f"| rewritten for | loops | alert within {WITHIN} steps |\n|---|---|---|")
    for harness in TARGETS:
        print(f"| {harness} | {tried[harness]} | {near[harness]} |")


if __name__ == "__main__":
    main()
