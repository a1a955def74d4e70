"""Sessions with times and costs, and the brief of them."""

from datetime import timedelta

from stallwatch.batch.brief import Briefed, Period, make_brief
from stallwatch.batch.runs.run import traced
from tests.support.engine import IDLE, NOW, Agent


class Worker(Agent):
    """Each of its events is a second after the last, and each call has a request of its own that costs ten cents."""

    def __init__(self, name, asks="Mend the cart.", days_ago=0.5, parent=None, now=NOW):
        super().__init__(name, parent)
        self.clock = now - timedelta(days=days_ago)
        self.emit("session", cwd="/home/dev/shop", tags={"project": "shop"}).hears(asks)

    def emit(self, type, **fields):
        self.clock += timedelta(seconds=1)
        return super().emit(type, time=self.clock.isoformat(), **fields)

    def use(self, tool, args, output="", status="ok", reply=None):
        id = f"{self.session.id}.{len(self.events)}"
        self.emit("usage", reply=id, model="claude-sonnet-4-5", cache_read=50_000, context=50_000, cost_usd=0.1)
        self.emit("call", tool=tool, args=args, reply=id, call_id=id)
        return self.emit("result", output=output, status=status, call_id=id)

    def pauses(self, minutes):
        self.clock += timedelta(minutes=minutes)
        return self

    def ends(self, words):
        return self.says(words).emit("wait")


def runs_by(*agents):
    return traced([event for agent in agents for event in agent.events], IDLE, NOW.timestamp()).runs()


def brief_of(*agents, days=None):
    now = NOW.timestamp()
    period = Period(now) if days is None else Period.exactly(now, now - days * 86400)
    return make_brief(map(Briefed.of, runs_by(*agents)), period)


def lacking_yaml(name, **options):
    """It meets a missing module, and installs it."""
    agent = Worker(name, **options).fail("python -m pytest", "/usr/bin/python3: No module named yaml")
    return agent.run("pip install -q pyyaml", "done").run("python -m pytest", "3 passed in 0.1s").ends("It is mended.")
