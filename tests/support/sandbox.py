"""Runs commands and checks in a real sandbox, over made-up files."""

import asyncio
import os
from pathlib import PurePath

import pytest

from stallwatch.batch.attribution.runners.sandbox import sandbox_for
from tests.servers.programs import program

TOP = PurePath("/project")


@pytest.fixture(autouse=True)
def with_bubblewrap(monkeypatch):
    monkeypatch.setenv("PATH", f"{program('bwrap').parent}:{os.defpath}")


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def in_box(setup, files, work, top=TOP):
    """Gives what `await work(box)` gives."""

    async def run():
        async with sandbox_for(setup).open(files, top, top) as box:
            return await work(box)

    return asyncio.run(run())
