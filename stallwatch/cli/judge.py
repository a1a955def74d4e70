"""The model that a command asks for its opinion, and the flags that name it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import together

if TYPE_CHECKING:
    from stallwatch.batch.models import ModelClient
    from stallwatch.batch.reviews.judge import Judge
    from stallwatch.settings import Settings

judge_url = click.option("--judge-url", metavar="URL", help="The judge's endpoint.")
judge_flags = together(
    click.option("--judge", metavar="MODEL", help="openai/NAME or anthropic/NAME. It is sent the redacted logs."),
    judge_url,
    click.option("--most", type=click.IntRange(1), default=20, metavar="N", help="Runs or pairs for it. Default: 20."),
    click.option(
        "--room",
        type=click.IntRange(2000),
        default=120_000,
        metavar="N",
        help="Characters of log a request. Default: 120000.",
    ),
)


def open_judge(settings: Settings, name: str, url: str | None) -> ModelClient:
    from stallwatch.batch.models import Endpoint, ModelClient

    return ModelClient(Endpoint.find(name, url), settings.prices)


@contextmanager
def judging(settings: Settings, name: str | None, url: str | None, room: int) -> Iterator[Judge | None]:
    from stallwatch.batch.reviews.judge import Judge

    if name is None:
        if url:
            raise click.UsageError("--judge-url needs --judge.")
        yield None
        return
    with open_judge(settings, name, url) as model:
        yield Judge(model, room)
