"""Plays the traffic, and lets each fault strike in the middle of its own share of it."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import func, select

from benchmarks.faults.agents import Sender
from benchmarks.faults.checks import Aftermath
from benchmarks.faults.halted import HaltedAgent
from stallwatch.streams.store import tables
from tests.support.product import eventually

SENDERS = 4
PATIENCE = 600  # seconds for the workers to catch up


def play(deployment, recorded, seed, rounds, rate, longest, say=lambda _: None):
    """Each round has every fault once. Gives the aftermath, and the senders' counts."""
    chance, began = random.Random(seed), time.monotonic()
    faults = [fault for _ in range(rounds) for fault in chance.sample(deployment.FAULTS, len(deployment.FAULTS))]
    senders = [Sender(f"s{n}", recorded[n::SENDERS], deployment.gateways, seed, rate / SENDERS) for n in range(SENDERS)]
    total, shares = sum(sender.total for sender in senders), len(faults) + 1
    halted = [
        HaltedAgent(f"{action}-{number}", action, gateway, deployment)
        for number, gateway in enumerate(deployment.gateways)
        for action in ("pause", "stop")
    ]
    is_over = threading.Event()

    def sent():
        for done in (work for work in sending if work.done()):
            done.result()
        return sum(sender.sent for sender in senders)

    with ThreadPoolExecutor(SENDERS + len(halted)) as pool:
        calling = [pool.submit(agent.run, is_over) for agent in halted]
        sending = [pool.submit(sender.run) for sender in senders]
        try:
            for number, fault in enumerate(faults):
                # The workers stay at most a share behind, so that what they store is live, and pages.
                _reach(lambda: _stored(deployment), total * (number - 1) / shares)
                for sender in senders:
                    sender.allowed = sender.total * (number + 1) / shares
                _reach(sent, total * (number + chance.uniform(0.1, 0.5)) / shares)
                progress = f"{sent():,} of {total:,} sent, {_stored(deployment):,} stored"
                say(f"{time.monotonic() - began:4.0f} s, {progress}: {fault.__name__.replace('_', ' ')}")
                fault(deployment, chance, longest)
            for sender in senders:
                sender.allowed = sender.total + 1
            for work in sending:
                work.result(PATIENCE)
        finally:
            is_over.set()
            for sender in senders:
                sender.stop.set()
    for agent, work in zip(halted, calling, strict=True):
        work.result()
        agent.send_the_rest()
    _settle(deployment)
    acknowledged = {session: lines for sender in senders for session, lines in sender.acknowledged.items()}
    nudges, counts = (sum((getattr(s, name) for s in senders), Counter()) for name in ("nudges", "counts"))
    return Aftermath(deployment, acknowledged, nudges, [], halted), counts


def _reach(count, least):
    eventually(lambda: count() >= least, PATIENCE)


def _settle(deployment):
    """Until the workers have committed all, which says nothing of whether they have stored it."""
    eventually(lambda: deployment.lag() == 0, PATIENCE)
    unannounced = select(func.count()).where(tables.signals.c.unannounced)
    unsent = select(func.count()).select_from(tables.notifications)
    eventually(lambda: _scalar(deployment, unannounced) == _scalar(deployment, unsent) == 0, PATIENCE)


def _stored(deployment):
    """Of the senders' sessions, roughly: it counts the monitor's own events too."""
    return _scalar(deployment, select(func.count()).where(tables.events.c.session.like("s_-%")))


def _scalar(deployment, query):
    with deployment.journal.database.transaction() as connection:
        return connection.scalar(query)
