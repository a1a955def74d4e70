"""The CPU time of a `watch` that has many old logs and nothing to do, and of one that follows a JSON trajectory.

python -m benchmarks.speed_watch

A trajectory is written anew at each step, so it is parsed whole. Only its new events are checked, redacted and stored.
"""

import os
import tempfile
import time
from pathlib import Path

from benchmarks.scenarios.formats import FORMATS
from benchmarks.scenarios.story import Story
from tests.support.product import Cli, Role, eventually

OLD_LOGS = 20_000
IN_A_FOLDER = 100
IDLE_SECONDS = 180
FOLLOWED_STEPS = 10
LONG_AGO = time.time() - 30 * 86_400


def cpu_seconds(role):
    fields = Path(f"/proc/{role.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def share_of_a_core(role, seconds):
    before = cpu_seconds(role)
    time.sleep(seconds)
    return (cpu_seconds(role) - before) / seconds


def steps_in(watch):
    return [session["steps"] for session in watch.http.get("/v1/sessions").json()["sessions"]]


def idle(home):
    """The files hold no sessions. A look at a file costs the same whatever it holds."""
    for number in range(OLD_LOGS):
        file = home / f"logs/{number // IN_A_FOLDER}/{number}.jsonl"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        os.utime(file, (LONG_AGO, LONG_AGO))
    with Role(Cli(home), "watch", home / "logs") as watch:
        eventually(lambda: share_of_a_core(watch, 2) < 0.02, seconds=600)
        return share_of_a_core(watch, IDLE_SECONDS)


def followed(home, steps):
    """Seconds for each further step of a trajectory that has so many."""
    story = Story("long", "", "mini-swe-agent", "/srv/shop")
    story.turn("user", "Build it.")
    (home / "logs").mkdir()
    costs = []
    with Role(Cli(home), "watch", home / "logs") as watch:
        for step in range(1, steps + FOLLOWED_STEPS + 1):
            story.sh(f"cat part{step}.py", "\n".join(f"value_{step}_{line} = {line}" for line in range(100)))
            if step >= steps - 1:
                before = cpu_seconds(watch)
                (home / "next").write_text(FORMATS["mini-swe-agent"][1](story))
                (home / "next").replace(home / "logs/run.traj.json")
                eventually(lambda step=step: steps_in(watch) == [step], seconds=120)
                costs.append(cpu_seconds(watch) - before)
    return sum(costs[-FOLLOWED_STEPS:]) / FOLLOWED_STEPS


def main():
    for steps in (50, 500):
        with tempfile.TemporaryDirectory() as home:
            print(
                f"A further step of a trajectory with {steps}: {followed(Path(home), steps) * 1000:.0f} ms", flush=True
            )
    with tempfile.TemporaryDirectory() as home:
        print(f"Idle with {OLD_LOGS:,} old logs: {idle(Path(home)):.2%} of a core")


if __name__ == "__main__":
    main()
