"""Puts each role together from its parts."""

from __future__ import annotations

import asyncio
import logging
import socket
import sys
from collections.abc import Coroutine, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI

from stallwatch.batch.jobs.context import JobRequest
from stallwatch.cli.journal import new_or_old_journal, open_journal, private
from stallwatch.client.transport import agent_token
from stallwatch.dashboards.console import add_console
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.intake import Intake
from stallwatch.monitor.text import digest, printable
from stallwatch.settings import Settings, own_secret
from stallwatch.streams import demo
from stallwatch.streams.api.gateway import add_api
from stallwatch.streams.api.quotas import Quotas
from stallwatch.streams.api.scraping import may_read
from stallwatch.streams.connections import Connections
from stallwatch.streams.group_commit import GroupCommit
from stallwatch.streams.health import Health
from stallwatch.streams.learning import take_turn
from stallwatch.streams.logs.tailer import Tailer
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.notify.channels import channel
from stallwatch.streams.notify.desktop import desktop_faults
from stallwatch.streams.notify.notifier import Notifier
from stallwatch.streams.pipeline import Pipeline, Sink
from stallwatch.streams.scheduler import Scheduler
from stallwatch.streams.service import address, listen, monitored_app, serve, until_signalled
from stallwatch.streams.store.jobs import JobStore, Lease
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.tokens import AccessTokens

if TYPE_CHECKING:
    from stallwatch.streams.kafka.cluster import Cluster

log = logging.getLogger(__name__)

GATEWAY_PORT, WORKER_PORT, SCHEDULER_PORT = 7447, 7448, 7449


async def watch(settings: Settings, paths: Sequence[Path], with_demo: bool) -> None:
    listener = _listen(settings, GATEWAY_PORT)
    intake = settings.intake()
    journal = new_or_old_journal(settings)
    metrics, health = Metrics(journal, settings.budget), Health("journal")
    pipeline, notifying = _pipeline(settings, journal, metrics, health)

    sink = GroupCommit(pipeline.ingest).send
    connections = Connections(settings.data)
    tailer = Tailer(paths, connections.logs, intake, sink, journal, metrics, health)
    app = _gateway_app(settings, listener, intake, sink, journal, metrics, health, lag=0, notify=settings.notify)
    log.info("Storing in %s.", journal.database.name)
    timers = health.repeat("journal", partial(asyncio.to_thread, pipeline.tick))
    # What an agent on the SDK left behind when it ended. It wrote those files, so they go with an agent's rights.
    rights = agent_token(settings.token or own_secret(settings.token_file))
    sdk = {"url": address(listener), "token": rights, "key": "", "spool": settings.data / "spool"}
    work = [timers, _learning(journal, health), tailer.run(), connections.drain_spools(sdk), *notifying]
    work.append(_scheduler(settings, journal).run(health))
    work.append(_checking(journal, health))
    if with_demo:
        work.append(demo.play(intake, sink))
    await serve(app, listener, *work)


async def follow(settings: Settings, paths: Sequence[Path]) -> None:
    from stallwatch.cli.destination import destination

    connections = Connections(settings.data)
    if not paths and not connections.logs():
        raise UserError("Name the logs to follow, or connect a harness first.")
    # Without a token or a place of its own, it goes where the hooks go.
    if hooks := next((c for c in connections.all() if settings.to in (None, c.get("url"))), None):
        settings = settings.model_copy(update={"to": hooks.get("url"), "token": settings.token or hooks.get("token")})
    async with destination(settings) as sink:
        # Only to remember which files this destination has had whole.
        journal = Journal(private(settings.data / f"sent-{digest(settings.to or '', settings.topic_prefix)}.db"))
        tailer = Tailer(paths, connections.logs, settings.intake(), sink, journal, Metrics(journal), Health())
        await until_signalled(tailer.run(), connections.drain_spools())


async def send_demo(settings: Settings, rounds: int, every: float) -> None:
    from stallwatch.cli.destination import destination

    async with destination(settings) as sink:
        await demo.play(settings.passing_intake(), sink, rounds, every)


async def gateway(settings: Settings) -> None:
    from stallwatch.streams.kafka.lag import measure_lag
    from stallwatch.streams.kafka.producer import connect

    cluster, database = _cluster(settings)
    listener = _listen(settings, GATEWAY_PORT)
    async with connect(cluster, settings.seal()) as producer:
        journal = Journal(database)
        metrics, health = Metrics(journal), Health("broker")
        app = _gateway_app(settings, listener, settings.intake(), producer.send, journal, metrics, health, lag=5)
        pinging = health.repeat("broker", producer.ping, every=3)
        checking = _checking(journal, Health())  # not for /healthz, since Kafka still takes the events
        await serve(app, listener, pinging, checking, measure_lag(cluster, producer, metrics))


async def worker(settings: Settings) -> None:
    from stallwatch.streams.kafka.announcer import Announcer
    from stallwatch.streams.kafka.lag import measure_lag
    from stallwatch.streams.kafka.producer import connect
    from stallwatch.streams.kafka.worker import Worker

    cluster, database = _cluster(settings)
    listener = _listen(settings, WORKER_PORT)
    async with connect(cluster) as producer:
        journal = Journal(database)
        metrics, health = Metrics(journal, settings.budget), Health("journal", "broker", "consumer")
        pipeline, notifying = _pipeline(settings, journal, metrics, health)
        consumer = Worker(cluster, producer, settings.intake(), settings.seal(), pipeline, metrics, health)
        log.info("Joining the group %s; /metrics and /healthz are on %s.", cluster.group, address(listener))
        await serve(
            _monitored_app(settings.known_token(), journal, metrics, health),
            listener,
            consumer.run(),
            measure_lag(cluster, producer, metrics),
            health.repeat("broker", producer.ping, every=3),
            health.repeat("journal", partial(asyncio.to_thread, pipeline.tick)),
            _learning(journal, health),
            _checking(journal, health),
            Announcer(journal.signals, cluster, producer, lambda: consumer.leads).run(health),
            *notifying,
        )


async def scheduler(settings: Settings, once: bool) -> None:
    journal = Journal(settings.database) if settings.database else open_journal(settings)
    if once:
        if not await _scheduler(settings, journal).run_once():
            raise UserError("Not all jobs ran well.")
        return
    listener, health = _listen(settings, SCHEDULER_PORT), Health("scheduler")
    log.info("Running the jobs on %s; /metrics and /healthz are on %s.", journal.database.name, address(listener))
    app = _monitored_app(settings.known_token(), journal, Metrics(journal), health)
    await serve(app, listener, _scheduler(settings, journal).run(health), _checking(journal, health))


def run(role: Coroutine[Any, Any, None]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneSafeLine("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("stallwatch").setLevel(logging.INFO)
    for noisy in ("aiokafka", "faust", "mode"):  # a thousand lines for each outage, which Health says in one
        logging.getLogger(noisy).setLevel(logging.CRITICAL + 1)
    asyncio.run(role)


class _OneSafeLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def _pipeline(
    settings: Settings, journal: Journal, metrics: Metrics, health: Health
) -> tuple[Pipeline, list[Coroutine[Any, Any, None]]]:
    """With the work of sending its notifications."""
    places = [channel(url, number) for number, url in enumerate(dict.fromkeys(settings.notify), 1)]
    if settings.control != "observe" or places:
        log.info("Control: %s. Notifying: %s.", settings.control, ", ".join(p.kind for p in places) or "no one")
    for fault in desktop_faults(settings.notify):
        log.error("%s", fault)
    names = [place.name for place in places]
    pipeline = Pipeline(journal, metrics, settings.idle, settings.watching(), destinations=names)
    senders = [Notifier(place, journal, pipeline, metrics).send_due for place in places]
    return pipeline, [health.repeat("notifier", partial(asyncio.to_thread, send), every=0.5) for send in senders]


async def _checking(journal: Journal, health: Health) -> None:
    await health.repeat("journal", partial(asyncio.to_thread, journal.database.check_writable), every=2)


async def _learning(journal: Journal, health: Health) -> None:
    while True:
        is_busy = await health.persist("learner", partial(asyncio.to_thread, take_turn, journal))
        await asyncio.sleep(0 if is_busy else 1)


def _scheduler(settings: Settings, journal: Journal) -> Scheduler:
    def order(lease: Lease) -> bytes:
        database = settings.database or str(settings.store)
        given = JobRequest(lease=lease, database=database, is_file=not settings.database, settings=settings.jobs())
        return given.model_dump_json().encode()

    command = [sys.executable, "-P", "-m", "stallwatch.batch.jobs"]
    return Scheduler(JobStore(journal.database), settings.periods(), command, order)


def _listen(settings: Settings, default_port: int) -> socket.socket:
    return listen(settings.host, default_port if settings.port is None else settings.port)


def _cluster(settings: Settings) -> tuple[Cluster, str]:
    from stallwatch.streams.kafka.cluster import Cluster

    if not settings.kafka or not settings.database:
        raise UserError("This role needs both --kafka HOST:PORT and --database URL.")
    access = settings.kafka_options()
    cluster = Cluster(
        settings.kafka, settings.topic_prefix, settings.partitions, access, settings.kafka_session_timeout
    )
    return cluster, settings.database


def _monitored_app(token: str | None, journal: Journal, metrics: Metrics, health: Health) -> FastAPI:
    return monitored_app(metrics, health, partial(may_read, AccessTokens(token, journal.database)))


def _gateway_app(
    settings: Settings,
    listener: socket.socket,
    intake: Intake,
    sink: Sink,
    journal: Journal,
    metrics: Metrics,
    health: Health,
    lag: float,
    notify: Sequence[str] = (),
) -> FastAPI:
    # The link holds the token, so it is for a person's eyes, and goes into a log file only once.
    shows_link = not settings.token and (sys.stderr.isatty() or not settings.token_file.exists())
    token = settings.token or own_secret(settings.token_file)
    app = _monitored_app(token, journal, metrics, health)
    add_api(
        app,
        token,
        intake,
        sink,
        journal,
        metrics,
        lag,
        Quotas(journal.database, settings.max_rate, settings.max_sessions),
        faults=lambda: [*health.faults().values(), *desktop_faults(notify)],
    )
    add_console(app, token, intake, sink, journal, lag)
    log.info("Listening on %s.", address(listener))
    if shows_link:
        log.info("The console is at %s/?token=%s", address(listener), token)
    if not settings.token:
        log.info("The token is in %s.", settings.token_file)
    return app
