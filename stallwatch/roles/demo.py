"""Plays made-up sessions to a running monitor."""

from stallwatch.roles.destination import destination
from stallwatch.settings import Settings
from stallwatch.streams import demo


async def run(settings: Settings, rounds: int, every: float) -> None:
    async with destination(settings) as sink:
        await demo.play(settings.passing_intake(), sink, rounds, every)
