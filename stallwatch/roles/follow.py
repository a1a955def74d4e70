"""Follows the logs on an agent's machine, and sends what is added to them to a monitor."""

from collections.abc import Sequence
from pathlib import Path

from stallwatch.client.logs.followers import announce
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import digest
from stallwatch.roles.destination import destination
from stallwatch.roles.journal import private
from stallwatch.settings import Settings
from stallwatch.streams.connections import Connections, drain_spools
from stallwatch.streams.health import Health
from stallwatch.streams.logs.tailer import Tailer
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.service import until_signalled
from stallwatch.streams.store.journal import Journal


async def run(settings: Settings, paths: Sequence[Path]) -> None:
    connections = Connections(settings.data)
    if not paths and not connections.logs():
        raise UserError("Name the logs to follow, or connect a harness first.")
    settings = _as_the_hooks(settings, connections)
    async with destination(settings) as sink:
        # Only to remember which files this destination has had whole.
        journal = Journal(private(settings.data / f"sent-{digest(settings.to or '', settings.topic_prefix)}.db"))
        tailer = Tailer(paths, connections.logs, settings.intake(), sink, journal, Metrics(journal), Health())
        with announce(settings.data, settings.to or ""):
            await until_signalled(tailer.run(), drain_spools(connections.all))


def _as_the_hooks(settings: Settings, connections: Connections) -> Settings:
    """Where the settings name no monitor or no token, those of a connected harness are used."""
    hooks = next((one for one in connections.all() if settings.to in (None, one.get("url"))), None)
    if not hooks:
        return settings
    return settings.model_copy(update={"to": hooks.get("url"), "token": settings.token or hooks.get("token")})
