"""Produces an agent's events straight to Kafka. Imported only for `kafka://`, since it needs aiokafka."""

import asyncio
import json
import logging
import os
import socket
import threading
import time
from functools import cache
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from stallwatch.client.spool import Spool
from stallwatch.client.transport import Json

logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # or each retry would write to the agent's terminal


class KafkaSpool(Spool):
    """Its routes are topics."""

    def post(self, route: str, body: bytes, deadline: float, headers: dict[str, str] | None = None) -> Json | None:
        _producer(self._url.removeprefix("kafka://"), route, os.getpid()).send(body, deadline - time.monotonic())
        return {}


class _Loop(asyncio.SelectorEventLoop):
    async def getaddrinfo(self, host: Any, port: Any, **options: Any) -> Any:
        # asyncio would use its thread pool, which is closed by the time that a program's last events leave.
        return socket.getaddrinfo(host, port, **options)


class _Producer:
    """Keeps its connection between deliveries, in an event loop that is not the agent's."""

    def __init__(self, brokers: str, topic: str) -> None:
        self._brokers = brokers.split(",")
        self._topic = topic
        self._started: AIOKafkaProducer | None = None
        self._loop = _Loop()
        threading.Thread(target=self._loop.run_forever, name="stallwatch-kafka", daemon=True).start()

    def send(self, body: bytes, seconds: float) -> None:
        """Returns once all in-sync replicas have the lines, and raises OSError otherwise."""
        sending = asyncio.run_coroutine_threadsafe(self._send(body), self._loop)
        try:
            sending.result(seconds)
        except Exception as error:
            sending.cancel()
            raise OSError("Kafka did not take the events") from error

    async def _send(self, body: bytes) -> None:
        producer = self._started = self._started or await self._start()
        try:
            await asyncio.gather(*[await producer.send(self._topic, line, _key(line)) for line in body.splitlines()])
        except KafkaError:  # it waits out an outage by itself, so this is a fault that it may never get over
            self._started = None
            await producer.stop()
            raise

    async def _start(self) -> AIOKafkaProducer:
        producer = AIOKafkaProducer(bootstrap_servers=self._brokers, enable_idempotence=True)
        try:
            await producer.start()
            # Producing would have the broker make the topic, with its own number of partitions and not ours.
            if self._topic not in (await producer.client.fetch_all_metadata()).topics():
                raise OSError(f"there is no topic {self._topic}")
        except BaseException:
            await producer.stop()
            raise
        return producer


@cache
def _producer(brokers: str, topic: str, _process: int) -> _Producer:
    return _Producer(brokers, topic)


def _key(line: bytes) -> bytes:
    event = json.loads(line)
    return str(event.get("root") or event["session"]).encode(errors="replace")
