"""What must hold after any faults. Each check gives how many things it looked at, and those that are wrong."""

import json
import re
from collections import Counter
from dataclasses import dataclass

from sqlalchemy import select

from benchmarks.faults.cluster import Deployment
from benchmarks.faults.halted import HaltedAgent
from stallwatch.streams.store import tables


@dataclass
class Aftermath:
    deployment: Deployment
    acknowledged: dict[str, list[str]]
    nudges: Counter
    notified: list[str]
    halted: list[HaltedAgent]

    def findings(self):
        checks = {
            "acknowledged events, each stored once and in order": self.events,
            "records equal to `scan`'s": self.records,
            "alerts that paged, each once": self.pages,
            "signals, each issued once": self.signals,
            "signals on the `control` topic, each once": self.announcements,
            "nudges that reached an agent, each once": self.deliveries,
            "calls of halted agents while their gateway and the journal were up, each refused": self.refusals,
            "all calls of halted agents, each stored once and in order": self.halted_calls,
            "notifications, each sent once": self.notifications,
            "processes, none with a crash of its own or a dead letter": self.processes,
        }
        return {name: check() for name, check in checks.items()}

    def events(self):
        wrong = []
        for session, lines in self.acknowledged.items():
            stored = [event.encode() for event in self.deployment.journal.events(session) if event.origin != "monitor"]
            if list(map(_essence, stored)) != list(map(_essence, lines)):
                wrong.append(f"{session} has {len(stored)} events for {len(lines)}, or others")
        return sum(map(len, self.acknowledged.values())), wrong

    def records(self):
        """But for the signals, which `scan` does not issue."""
        (logs := self.deployment.cli.home / "acknowledged").mkdir(exist_ok=True)
        for session, lines in self.acknowledged.items():
            (logs / f"{session}.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
        scanned, wrong = self.deployment.cli.scan(logs, "--config", self.deployment.settings), []
        for session in self.acknowledged:
            stored = self.deployment.gateways[0].record(session)
            if differing := [
                name for name, value in scanned[session].items() if stored[name] != value and name != "signals"
            ]:
                wrong.append(f"{session} differs in {', '.join(differing)}")
        return len(self.acknowledged), wrong

    def pages(self):
        logs = "".join(worker.log.read_text() for worker in self.deployment.roles)
        return _each_once(re.findall(r"Session \S+ .+ at step \d+\..*", logs))

    def signals(self):
        return _each_once([(s["session"], s.get("alert"), s.get("rung"), s["action"]) for s in self._issued()])

    def announcements(self):
        announced = map(json.loads, self.deployment.read(self.deployment.topics.control))
        return _each_once(list(map(_name, announced)), due=[_name(s) for s in self._issued() if "withheld" not in s])

    def deliveries(self):
        claims = select(tables.signals.c.session).where(tables.signals.c.claimed.is_not(None))
        claimed = Counter(self._column(claims.where(tables.signals.c.action == "nudge")))
        return self.nudges.total(), [f"{session} had too many" for session in self.nudges - claimed]

    def refusals(self):
        """Kafka and the workers may have been away."""
        deployment = self.deployment
        attempts = [
            (agent, attempt)
            for agent in self.halted
            for attempt in agent.attempts
            if deployment.was_up(agent.gateway, attempt.began, attempt.ended)
            and deployment.was_up(deployment.postgres, attempt.began, attempt.ended)
        ]
        return len(attempts), [f"{agent.name} ran {attempt}" for agent, attempt in attempts if attempt.has_run]

    def halted_calls(self):
        wrong = []
        for agent in self.halted:
            calls = [event for event in self.deployment.journal.events(agent.name) if event.type == "call"]
            if [call.args["command"] for call in calls] != [attempt.command for attempt in agent.attempts]:
                wrong.append(f"{agent.name} has {len(calls)} calls for {len(agent.attempts)}, or others")
        return sum(len(agent.attempts) for agent in self.halted), wrong

    def notifications(self):
        due = [s["id"] for s in self._issued() if s["action"] == "notify" and "withheld" not in s]
        return _each_once(self.notified, due if self.deployment.webhook else [])

    def processes(self):
        running = self.deployment.gateways + self.deployment.workers
        wrong = [f"{role.log} ends" for role in running if role.process.poll() is not None]
        wrong += [
            f"{role.log} has a traceback" for role in self.deployment.roles if "Traceback" in role.log.read_text()
        ]
        return len(self.deployment.roles), wrong + self.deployment.read(self.deployment.topics.dead_letters)

    def _issued(self):
        return list(map(json.loads, self._column(select(tables.signals.c.event))))

    def _column(self, query):
        with self.deployment.journal.database.transaction() as connection:
            return connection.scalars(query).all()


def _essence(line):
    """A gateway prices each event anew, by the time that it has then."""
    return {name: value for name, value in json.loads(line).items() if not name.startswith("list_")}


def _name(signal):
    return signal["session"], signal["id"]


def _each_once(found, due=()):
    twice = [f"{item} came {times} times" for item, times in Counter(found).items() if times > 1]
    return len(found), twice + [f"{item} never came" for item in set(due) - set(found)]
