"""Plays the made-up sessions of demo.toml through the real intake and pipeline, at the current time.

Their made-up cost counts in no total, daily budget or metric.
"""

import asyncio
import logging
import secrets
import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.pipeline import Sink

log = logging.getLogger(__name__)

SECONDS_A_STEP = 0.5


async def play(intake: Intake, sink: Sink, rounds: int = 1, every: float = 0) -> None:
    """Each round plays all stories as new sessions, and begins `every` seconds after the one before."""
    stories = tomllib.loads(files("stallwatch.streams").joinpath("demo.toml").read_text(encoding="utf-8"))

    log.info("Demo: playing %d made-up sessions.", rounds * len(stories))
    plays = []
    for number in range(rounds):
        suffix = secrets.token_hex(3)
        for name, story in stories.items():
            plays.append(_play_story(intake, sink, f"demo-{name}-{suffix}", story, delay=number * every))
    await asyncio.gather(*plays)
    log.info("Demo: all are played. Look at them with `stallwatch sessions` and `stallwatch show ID`.")


async def _play_story(intake: Intake, sink: Sink, session: str, story: dict[str, Any], delay: float) -> None:
    await asyncio.sleep(delay)
    for number, draft in enumerate(_events(story)):
        now = datetime.now(UTC)
        envelope = {"v": 1, "id": str(number), "session": session, "time": now.isoformat()}
        await sink([intake.admit(envelope | draft, now)])
        if draft["type"] == "call":
            await asyncio.sleep(SECONDS_A_STEP)


def _events(story: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield {"type": "session", "harness": "demo", "tags": {"project": story["project"], "demo": "true"}}
    yield {"type": "message", "role": "user", "text": story["prompt"]}
    for part in story["parts"]:
        for step in part["steps"] * part.get("laps", 1):
            yield {"type": "usage", "input": 2000, "output": 100, "cost_usd": 0.001, "demo": True}
            yield {"type": "call", "tool": step["tool"], "args": step["args"]}
            yield {"type": "result", "output": step.get("output", ""), "exit_code": step.get("exit_code", 0)}
    yield {"type": "wait"}
