"""The Faust worker: Kafka records in, journal out. An offset is committed only after its event is stored.

Faust is kept to fetching, group membership and commits. With its own decoding, one malformed record stops every
partition in silence; and with `take`, or an exception that reaches it, a batch is lost.
"""

import asyncio
import logging
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import faust
from faust.types import Message

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.monitor.intake import Intake, json_in
from stallwatch.streams.kafka import Cluster, Producer
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import BATCH, Pipeline
from stallwatch.streams.service import Health

log = logging.getLogger(__name__)

BATCH_SECONDS = 0.05
JOIN_SECONDS = 90  # after a failed join, Faust's start would hang for good


class Worker:
    def __init__(
        self, cluster: Cluster, producer: Producer, intake: Intake, pipeline: Pipeline, metrics: Metrics, health: Health
    ) -> None:
        self._cluster = cluster
        self._producer = producer
        self._intake = intake
        self._pipeline = pipeline
        self._metrics = metrics
        self._health = health
        self._failure: Exception | None = None
        self._busy = False

    async def run(self) -> None:
        with tempfile.TemporaryDirectory() as unused:  # Faust makes a folder for tables, though we have none
            app = self._app(unused)
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(app.start(), JOIN_SECONDS)
                while app.started and not (app.crashed or app.should_stop or self._failure):
                    if not self._busy and not app.rebalancing:
                        self._health.beat("consumer")
                    await asyncio.sleep(0.2)
                cause = repr(app.crash_reason) if app.crash_reason else "it could not join its group"
                raise self._failure or UserError(f"The consumer of Kafka at {self._cluster.brokers} gave up: {cause}.")
            finally:
                await asyncio.wait([asyncio.create_task(app.stop())], timeout=10)

    def _app(self, datadir: str) -> faust.App:
        app = faust.App(
            self._cluster.group,
            broker=[f"kafka://{address}" for address in self._cluster.brokers.split(",")],
            datadir=datadir,
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            consumer_auto_offset_reset="earliest",
            broker_session_timeout=6,  # the least that a broker allows by default: a dead worker is replaced soon
            broker_heartbeat_interval=1,
            broker_commit_interval=1,
        )

        async def consume(stream: Any) -> None:
            async for records in stream.noack_take(BATCH, within=BATCH_SECONDS):
                self._busy = True
                try:
                    await self._process([record.message for record in records])
                except Exception as error:  # noqa: BLE001
                    self._failure = error
                    await asyncio.Future()  # no further batch may be stored before this one; `run` ends the process
                for record in records:
                    record.ack()
                self._busy = False
                self._health.beat("consumer")

        async def forget_sessions(*_: object, **__: object) -> None:
            await asyncio.to_thread(self._pipeline.forget)

        topic = app.topic(self._cluster.events, key_serializer="raw", value_serializer="raw", allow_empty=True)
        app.agent(topic, name="consume")(consume)
        app.on_partitions_revoked.connect(forget_sessions)
        app.finalize()
        return app

    async def _process(self, messages: Sequence[Message]) -> None:
        admitted, bad = await asyncio.to_thread(self._decode, messages)
        ingest = partial(asyncio.to_thread, self._pipeline.ingest, [event for _, event in admitted])
        refused = {id(refusal.event): refusal.reason for refusal in await self._health.persist("journal", ingest)}
        bad += [(message, refused[id(event)]) for message, event in admitted if id(event) in refused]
        now = time.time()
        for message, _ in admitted:
            if 0 < message.timestamp < now:
                self._metrics.delay.observe(now - message.timestamp)
        if bad:
            letters = [self._dead_letter(message, reason) for message, reason in bad]
            await self._health.persist("broker", partial(self._producer.send_dead_letters, letters))
            self._metrics.dead_letters.inc(len(bad))
            first, reason = bad[0]
            place = f"The record at partition {first.partition}, offset {first.offset}"
            more = f" (and {len(bad) - 1} more)" if len(bad) > 1 else ""
            log.warning("%s%s went to %s: %s.", place, more, self._cluster.dead_letters, reason)

    def _decode(self, messages: Sequence[Message]) -> tuple[list[tuple[Message, Event]], list[tuple[Message, str]]]:
        admitted, bad = [], []
        now = datetime.now(UTC).timestamp()
        for message in messages:
            # The record's own time, so that a backlog is not taken for news.
            produced = datetime.fromtimestamp(message.timestamp if 0 < message.timestamp < now else now, UTC)
            try:
                if not message.value:
                    raise UserError("the record has no value")
                drafts = json_in(message.value)
            except UserError as error:
                bad.append((message, str(error)))
                continue
            faults = []
            for draft in drafts if isinstance(drafts, list) and drafts else [drafts]:
                try:
                    admitted.append((message, self._intake.admit(draft, produced)))
                except UserError as error:
                    faults.append((message, str(error)))
            bad += faults[:1]  # the record goes to the dead letters once; its good events are stored all the same
        return admitted, bad

    def _dead_letter(self, message: Message, reason: str) -> dict[str, object]:
        """Redacted and cut like any text. The whole record is still at its offset."""
        raw = {"key": message.key, "value": message.value}
        texts = {name: self._intake.text(data.decode(errors="replace")) for name, data in raw.items() if data}
        return {
            "reason": reason,
            "topic": message.topic,
            "partition": message.partition,
            "offset": message.offset,
        } | texts
