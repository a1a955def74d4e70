"""Puts each role together from its parts."""

from __future__ import annotations

import asyncio
import logging
import socket
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI

from stallwatch.dashboards.console import add_console
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.monitor.intake import Intake
from stallwatch.monitor.text import digest, printable
from stallwatch.settings import Settings, own_secret
from stallwatch.streams import demo
from stallwatch.streams.connections import Connections
from stallwatch.streams.database import Unavailable
from stallwatch.streams.gateway import add_api
from stallwatch.streams.journal import Journal
from stallwatch.streams.learning import take_turn
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.notify.channels import channel
from stallwatch.streams.notify.notifier import Notifier
from stallwatch.streams.pipeline import Pipeline, Refusal, Sink
from stallwatch.streams.service import Health, address, listen, monitored_app, serve, until_signalled
from stallwatch.streams.tailer import Tailer
from stallwatch.streams.tokens import agent_token

if TYPE_CHECKING:
    from stallwatch.streams.kafka import Cluster, Producer

log = logging.getLogger(__name__)

GATEWAY_PORT, WORKER_PORT = 7447, 7448


async def watch(settings: Settings, paths: Sequence[Path], with_demo: bool) -> None:
    listener = _listen(settings, GATEWAY_PORT)
    intake = settings.intake()
    journal = Journal(settings.database or _private(settings.store))
    metrics, health = Metrics(journal), Health("journal")
    pipeline, notifying = _pipeline(settings, journal, metrics)

    async def sink(batch: Sequence[Event]) -> list[Refusal]:
        return await asyncio.to_thread(pipeline.ingest, batch)

    connections = Connections(settings.data)
    tailer = Tailer(paths, connections.logs, intake, sink, journal, metrics, health)
    app = _gateway_app(settings, listener, intake, sink, journal, metrics, health, lag=0)
    log.info("Storing in %s.", journal.database.name)
    timers = health.repeat("journal", partial(asyncio.to_thread, pipeline.tick))
    # What an agent on the SDK left behind when it ended. It wrote those files, so they go with an agent's rights.
    rights = agent_token(settings.token or own_secret(settings.token_file))
    sdk = {"url": address(listener), "token": rights, "key": "", "spool": settings.data / "spool"}
    work = [timers, _learning(journal, health), tailer.run(), connections.drain_spools(sdk), *notifying]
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
        journal = Journal(_private(settings.data / f"sent-{digest(settings.to or '', settings.topic_prefix)}.db"))
        tailer = Tailer(paths, connections.logs, settings.intake(), sink, journal, Metrics(journal), Health())
        await until_signalled(tailer.run(), connections.drain_spools())


async def gateway(settings: Settings) -> None:
    from stallwatch.streams.kafka import connect

    cluster, database = _cluster(settings)
    listener = _listen(settings, GATEWAY_PORT)
    async with connect(cluster) as producer:
        journal = Journal(database)
        metrics, health = Metrics(journal), Health("broker")
        app = _gateway_app(settings, listener, settings.intake(), producer.send, journal, metrics, health, lag=5)
        await serve(app, listener, health.repeat("broker", producer.ping, every=3))


async def worker(settings: Settings) -> None:
    from stallwatch.streams.kafka import connect
    from stallwatch.streams.worker import Worker

    cluster, database = _cluster(settings)
    listener = _listen(settings, WORKER_PORT)
    async with connect(cluster) as producer:
        journal = Journal(database)
        metrics, health = Metrics(journal), Health("journal", "broker", "consumer")
        pipeline, notifying = _pipeline(settings, journal, metrics)
        consumer = Worker(cluster, producer, settings.intake(), pipeline, metrics, health)
        log.info("Consuming %s; /metrics and /healthz are on %s.", cluster.events, address(listener))
        await serve(
            monitored_app(metrics, health),
            listener,
            consumer.run(),
            health.repeat("broker", producer.ping, every=3),
            health.repeat("journal", partial(asyncio.to_thread, pipeline.tick)),
            _learning(journal, health),
            _every(0.2, partial(_announce, journal, producer)),
            *notifying,
        )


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
    settings: Settings, journal: Journal, metrics: Metrics
) -> tuple[Pipeline, list[Coroutine[Any, Any, None]]]:
    """With the work of sending its notifications."""
    places = [channel(url, number) for number, url in enumerate(dict.fromkeys(settings.notify), 1)]
    names = [place.name for place in places]
    pipeline = Pipeline(journal, metrics, settings.idle, settings.watching(), destinations=names)
    senders = [Notifier(place, journal, pipeline, metrics).send_due for place in places]
    return pipeline, [_every(0.5, partial(asyncio.to_thread, send)) for send in senders]


async def _announce(journal: Journal, producer: Producer) -> None:
    if waiting := await asyncio.to_thread(journal.signals.unannounced, 500):
        await producer.announce([signal for signal in waiting if signal.expires.timestamp() > time.time()])
        await asyncio.to_thread(journal.signals.mark_announced, waiting)


async def _every(seconds: float, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(Unavailable):  # the timers and the broker's ping report it
            await work()
        await asyncio.sleep(seconds)


async def _learning(journal: Journal, health: Health) -> None:
    while True:
        is_busy = await health.persist("learner", partial(asyncio.to_thread, take_turn, journal))
        await asyncio.sleep(0 if is_busy else 1)


def _private(file: Path) -> Path:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)
    return file


def _listen(settings: Settings, default_port: int) -> socket.socket:
    return listen(settings.host, default_port if settings.port is None else settings.port)


def _cluster(settings: Settings) -> tuple[Cluster, str]:
    from stallwatch.streams.kafka import Cluster

    if not settings.kafka or not settings.database:
        raise UserError("This role needs both --kafka HOST:PORT and --database URL.")
    return Cluster(settings.kafka, settings.topic_prefix, settings.partitions), settings.database


def _gateway_app(
    settings: Settings,
    listener: socket.socket,
    intake: Intake,
    sink: Sink,
    journal: Journal,
    metrics: Metrics,
    health: Health,
    lag: float,
) -> FastAPI:
    first_start = not settings.token and not settings.token_file.exists()
    token = settings.token or own_secret(settings.token_file)
    app = monitored_app(metrics, health)
    add_api(app, token, intake, sink, journal, metrics, lag)
    add_console(app, token, journal)
    log.info("Listening on %s.", address(listener))
    if first_start:
        log.info("Sessions are listed at %s/?token=%s", address(listener), token)
    if not settings.token:
        log.info("The token is in %s.", settings.token_file)
    return app
