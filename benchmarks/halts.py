"""Is a stopped agent refused in time while the monitor has its hands full, and what does a restart cost?

python -m benchmarks.halts DATA [--only refusals | kafka | first-step]

It starts real servers on loopback, and calls the hook that `connect` installs. It needs Linux.

The monitor is killed and restarted with a session of 20,000 real steps, which takes its next step at once. The spool
is filled to its 5,000 entries before each call, and the corpus is imported meanwhile. The calls begin when the monitor
first answers. A call's time includes the hook's own start, and keeping its payload. A restart without checkpoints is
what follows an upgrade.

The first step's cost is the CPU time of `watch` until that step is analysed, after another session has warmed the
process up. It is the mean of ten restarts with checkpoints, and of one without.
"""

import argparse
import itertools
import json
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import mean, median, quantiles

import httpx
from sqlalchemy import func, select, update

from benchmarks import runs, traffic
from stallwatch.client.background import DEADLINE
from stallwatch.client.spool import MAX_ENTRIES, Spool
from stallwatch.streams.pipeline.loader import CHECKPOINT_EVERY
from stallwatch.streams.store import tables
from stallwatch.streams.store.journal import Journal
from tests.servers import Kafka, Postgres
from tests.support.forwarding import is_stop
from tests.support.product import COMMAND, NO_JOBS, Cli, Role, eventually
from tests.support.steered import Hooked

LONG = 20_000  # steps
SHORT = 200
RESTARTS = 10
BETWEEN_CALLS = 0.05  # seconds
PATIENCE = 900  # seconds


def answered_steps(recorded):
    """The calls of real runs, each with its result, over and over."""
    steps = []
    for events in recorded:
        results = {event.call_id: event for event in events if event.type == "result" and event.call_id}
        steps += [(call, results[call.call_id]) for call in events if call.type == "call" and call.call_id in results]
    return itertools.cycle(steps)


class Player:
    """One session, which is sent step by step."""

    def __init__(self, name, front, journal):
        self.name = name
        self.steps = 0
        self._front = front
        self._journal = journal

    def send(self, steps):
        lines = []
        for step in steps:
            self.steps += 1
            for event in traffic.as_session(step, self.name):
                own = {"id": f"{self.steps}.{event.type}", "call_id": str(self.steps), "reply": None}
                lines.append(event.model_copy(update=own).encode().encode())
        for start in range(0, len(lines), 500):
            eventually(lambda start=start: self._front.post(b"\n".join(lines[start : start + 500])).is_success)

    def is_analysed(self):
        summary = self._journal.summary(self.name)
        return summary is not None and summary.steps == self.steps

    def play(self, steps):
        self.send(steps)
        eventually(self.is_analysed, PATIENCE)


class StoppedAgent:
    """It calls the installed hook, as a harness does."""

    def __init__(self, cli, front, journal):
        cli.ok("connect", "claude-code", "--to", front.url)
        settings = json.loads((cli.home / ".claude/settings.json").read_text())
        self._command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
        connection = cli.home / ".local/share/stallwatch/connections/claude-code.json"
        self._spool = Spool(json.loads(connection.read_text()))
        self._agent = Hooked(None, "stopped")
        self._fillers = itertools.count()
        self.call()
        eventually(lambda: journal.summary("stopped"))
        front.http.post("/v1/sessions/stopped/control", json={"action": "stop"}).raise_for_status()
        eventually(lambda: journal.record("stopped").signals)

    def call(self):
        """The seconds until the harness can go on, and whether the call was refused."""
        payload = json.dumps(self._agent.payload("PreToolUse", **self._agent.call("ls"))).encode()
        began = time.monotonic()
        run = subprocess.run(self._command, shell=True, input=payload, env={}, capture_output=True, check=True)
        return time.monotonic() - began, is_stop(json.loads(run.stdout or "{}"))

    def fill_the_spool(self):
        """With the calls of other agents. The monitor takes them all the while, so it is done before each call."""
        self._spool.prepare()
        head = json.dumps({"v": 1, "url": self._spool._url, "route": "/v1/hooks/claude-code"})
        for _ in range(MAX_ENTRIES - len(self._spool.backlog())):
            number = next(self._fillers)
            call = {"tool_use_id": f"t{number}", "tool_name": "Bash", "tool_input": {"command": f"cat {number}"}}
            payload = Hooked(None, f"other-{number // 50}").payload("PreToolUse", **call, stallwatch={"id": number})
            with self._spool._lock():
                self._spool._write(f"{time.time_ns():020}", f"{head}\n{json.dumps(payload)}".encode())


def spoil_checkpoints(journal):
    """As a new build of the engine does."""
    with journal.database.transaction(writes=True) as connection:
        connection.execute(update(tables.checkpoints).values(mac="of another build"))


@contextmanager
def restarted(roles, journal, has_checkpoints):
    """Enters as soon as the first role, which agents talk to, answers anything."""
    for role in roles:
        role.kill()
    if not has_checkpoints:
        spoil_checkpoints(journal)
    with ThreadPoolExecutor() as pool:
        starting = [pool.submit(role.start) for role in roles]
        while not _is_listening(roles[0]):
            time.sleep(0.01)
        yield pool
        for start in starting:
            start.result()


def _is_listening(role):
    try:
        return role.http.get("/v1/ping").is_success
    except httpx.TransportError:
        return False


def report(case, calls, floor=None, note=""):
    """Prints a row, and gives the 99th percentile."""
    seconds = [took for took, _ in calls]
    p99 = quantiles(seconds, n=100, method="inclusive")[98]
    in_time = sum(is_refused and took <= DEADLINE for took, is_refused in calls)
    ran = sum(not is_refused for _, is_refused in calls)
    times = " | ".join(f"{value * 1000:.0f} ms" for value in (median(seconds), p99, max(seconds)))
    print(f"| {case} | {len(calls)} | {ran} | {in_time} | {times} | {p99 / (floor or p99):.1f} | {note} |", flush=True)
    return p99


def refusals(way, cli, roles, journal, steps, start_import, count):
    """`start_import` begins a large import, which lasts for longer than the calls."""
    long = Player("long", roles[0], journal)
    long.play(itertools.islice(steps, LONG))
    agent = StoppedAgent(cli, roles[0], journal)
    floor = report(f"{way}, at rest", [agent.call() for _ in range(count)])
    for has_checkpoints in (True, False):
        agent.fill_the_spool()
        events_before = _imported(journal)
        with restarted(roles, journal, has_checkpoints) as pool, start_import():
            pool.submit(long.send, [next(steps)])
            calls = []
            while_rebuilding = 0
            while len(calls) < count:
                agent.fill_the_spool()
                calls.append(agent.call())
                while_rebuilding += not long.is_analysed()
                time.sleep(BETWEEN_CALLS)
        note = f"{while_rebuilding} calls before the long session's step was analysed, "
        note += f"{_imported(journal) - events_before:,} events imported"
        report(f"{way}, {'with' if has_checkpoints else 'without'} checkpoints", calls, floor, note)


def _imported(journal):
    sessions = tables.sessions.c
    is_ours = sessions.id.in_(["long", "stopped"]) | sessions.id.startswith("other-")
    with journal.database.transaction() as connection:
        return int(connection.scalar(select(func.sum(sessions.seq)).where(~is_ours)) or 0)


def on_one_machine(cli, stack, steps, logs, count):
    """`watch` follows a folder, in which the logs then appear."""
    followed = cli.home / "followed"
    followed.mkdir()
    watch = stack.enter_context(Role(cli, "watch", followed, **NO_JOBS))

    @contextmanager
    def start_import():
        for log in logs:
            if not (link := followed / "-".join(log.parts[-4:])).exists():
                link.symlink_to(log)
        yield

    refusals("one machine", cli, [watch], _local_journal(cli), steps, start_import, count)


def through_kafka(cli, stack, steps, logs, count):
    """`send` gives the logs to the same gateway."""
    kafka, postgres = (stack.enter_context(server(cli.home)) for server in (Kafka, Postgres))
    database = postgres.new_database()
    flags = ("--kafka", kafka.address, "--database", database)
    roles = [stack.enter_context(Role(cli, role, *flags)) for role in ("gateway", "worker")]
    halves = [logs[::2], logs[1::2]]

    @contextmanager
    def start_import():
        command = [COMMAND, "send", *halves.pop(), "--to", roles[0].url]
        with subprocess.Popen(command, env=cli.variables, stdout=subprocess.DEVNULL) as sender:
            yield
            if sender.poll() is not None:
                print("The import ended before the calls did.")
            sender.kill()

    refusals("through Kafka", cli, roles, Journal(database), steps, start_import, count)


def first_step(cli, stack, steps):
    """The CPU time of `watch`, from a step's arrival until it is analysed.

    Before each restart both sessions take the same further steps, so that the last checkpoint lies anywhere behind.
    """
    watch = stack.enter_context(Role(cli, "watch", **NO_JOBS))
    journal = _local_journal(cli)
    long = Player("long", watch, journal)
    long.play(itertools.islice(steps, LONG))
    chance = random.Random(1)

    def cost(player, step):
        clock = ~watch.process.pid << 3 | 2  # Linux's clock for the CPU time of that process
        began = time.clock_gettime(clock)
        player.send([step])
        while not player.is_analysed():
            time.sleep(0.01)
        return time.clock_gettime(clock) - began

    print(f"| first step after a restart | at {SHORT} steps | at {LONG:,} | ratio |\n|---|---|---|---|")
    for has_checkpoints, restarts in ((True, RESTARTS), (False, 1)):
        costs = []
        for number in range(restarts):
            further = chance.randrange(CHECKPOINT_EVERY // 2)
            last = list(itertools.islice(steps, SHORT))
            short, warming = (Player(f"{name}-{has_checkpoints}-{number}", watch, journal) for name in ("short", "w"))
            for player in (short, long, warming):
                player.play(last[: SHORT - further])
                player.play(last[SHORT - further :])
            with restarted([watch], journal, has_checkpoints):
                step = next(steps)
                cost(warming, step)  # what a process does only once would flatter the ratio
                costs.append((cost(short, step), cost(long, step)))
        at_short, at_long = map(mean, zip(*costs, strict=True))
        case = f"{'with' if has_checkpoints else 'without'} checkpoints"
        print(
            f"| {case} | {at_short * 1000:,.0f} ms | {at_long * 1000:,.0f} ms | {at_long / at_short:.1f} |", flush=True
        )


def _local_journal(cli):
    return Journal(cli.home / ".local/share/stallwatch/journal.db")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--only", choices=["refusals", "kafka", "first-step"])
    parser.add_argument("--calls", type=int, default=300, help="in each case")
    arguments = parser.parse_args()
    steps = answered_steps(traffic.sample(arguments.data, arguments.unpacked, 40))
    logs = [run.path.resolve() for run in runs.corpus(arguments.data, arguments.unpacked) if run.path.is_file()]
    parts = {
        "refusals": lambda *setting: on_one_machine(*setting, logs, arguments.calls),
        "kafka": lambda *setting: through_kafka(*setting, logs, arguments.calls),
        "first-step": first_step,
    }
    if arguments.only != "first-step":
        print(
            "| case | calls | ran | refused in time | median | 99th | slowest | 99th ÷ at rest | |\n" + "|---" * 9 + "|"
        )
    for name, part in parts.items():
        if arguments.only in (None, name):
            with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
                part(Cli(Path(home)), stack, steps)


if __name__ == "__main__":
    main()
