import uuid

import pytest

from stallwatch.streams.store.journal import Journal
from tests.support.transcript import Transcript, healthy, stuck


class Deployment:
    """A running monitor. `front` takes events and answers queries; `engine` is the process that stores them."""

    def __init__(self, front, engine, location):
        self.front, self.engine, self.location = front, engine, location

    def stored_ids(self, session):
        journal = Journal(self.location)
        try:
            return [event.id for event in journal.events(session) if event.origin != "monitor"]
        finally:
            journal.database.close()


class Cluster(Deployment):
    def __init__(self, start, kafka, postgres):
        self.prefix, self.kafka, database = f"{uuid.uuid4().hex[:8]}.", kafka, postgres.new_database()
        flags = ("--kafka", kafka.address, "--database", database, "--topic-prefix", self.prefix)
        self.add_worker = lambda *more: start("worker", *flags, *more)
        super().__init__(start("gateway", *flags, STALLWATCH_PARTITIONS=4), self.add_worker(), database)


@pytest.fixture
def cluster(start, kafka, postgres):
    return Cluster(start, kafka, postgres)


@pytest.fixture(params=["one machine", "through Kafka"])
def deployment(request, start, tmp_path):
    if request.param == "through Kafka":
        return request.getfixturevalue("cluster")
    watch = start("watch", "--data", tmp_path / "store")
    return Deployment(watch, watch, tmp_path / "store/journal.db")


@pytest.fixture(params=["made-up", "real"])
def logs(request, tmp_path):
    """A folder of Claude Code logs, with sub-agents."""
    if request.param == "real":
        return request.getfixturevalue("data") / "samples/claude-code"
    stuck().user("Go on.").work(30).write(tmp_path / "made-up/a/stuck-1.jsonl")
    stuck(agent="a1").write(tmp_path / "made-up/a/stuck-1/subagents/agent-a1.jsonl")
    healthy().write(tmp_path / "made-up/b/healthy-1.jsonl")
    Transcript("huge").run("cat big", "long line " * 300_000).write(tmp_path / "made-up/b/huge.jsonl")
    return tmp_path / "made-up"
