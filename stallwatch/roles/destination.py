"""Where the setting `to` points: a gateway or Kafka, and the token for it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from typing import TypeVar
from urllib.parse import urlsplit

from stallwatch.client.transport import is_loopback
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.settings import Settings, check_brokers, own_secret
from stallwatch.streams.pipeline import Refusal, Sink
from stallwatch.streams.send import Gateway

Answer = TypeVar("Answer")

_WHERE = "Give --to http://HOST:PORT or --to kafka://HOST:PORT, with the scheme and a valid port."


def token_for(url: str, settings: Settings) -> str:
    """This machine's token is not handed to another machine unasked."""
    if settings.token:
        return settings.token
    if is_loopback(url) and settings.token_file.exists():
        return own_secret(settings.token_file)
    raise UserError(f"Set STALLWATCH_TOKEN to the token of {url}.")


def gateway(settings: Settings) -> Gateway:
    to = settings.to or ""
    try:
        url = urlsplit(to)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and to.isprintable():
            return Gateway(to, token_for(to, settings), through_proxy=not is_loopback(to))
    except ValueError:
        pass
    raise UserError(_WHERE)


def ask_gateway(settings: Settings, request: Callable[[Gateway], Awaitable[Answer]]) -> Answer:
    """Makes one request, and waits for its answer."""

    async def ask() -> Answer:
        async with aclosing(gateway(settings)) as http:
            return await request(http)

    return asyncio.run(ask())


@asynccontextmanager
async def destination(settings: Settings) -> AsyncIterator[Sink]:
    if not (settings.to or "").startswith("kafka://"):
        async with aclosing(gateway(settings)) as http:
            yield http.send
        return
    from stallwatch.streams.kafka.cluster import Cluster
    from stallwatch.streams.kafka.producer import connect

    try:
        brokers = check_brokers(settings.to or "")
    except ValueError:
        raise UserError(_WHERE) from None
    cluster = Cluster(brokers, settings.topic_prefix, settings.partitions, settings.kafka_options())
    async with connect(cluster) as producer:
        yield producer.send


@contextmanager
def blocking_destination(settings: Settings) -> Iterator[Callable[[list[Event]], list[Refusal]]]:
    """For a caller that reads files or standard input between two deliveries."""
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        sink = runner.run(stack.enter_async_context(destination(settings)))

        async def deliver(batch: list[Event]) -> list[Refusal]:
            return await sink(batch)

        try:
            yield lambda batch: runner.run(deliver(batch))
        finally:
            runner.run(stack.aclose())
