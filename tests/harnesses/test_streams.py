"""What the real Claude Code prints and logs, against what the scripted model has counted."""

import json
import os
import subprocess

import pytest

from .install import NODE
from .model import Call


@pytest.mark.parametrize("trial", ["claude-code"], indirect=True)
def test_streams_and_transcripts_give_the_tokens_and_the_stated_cost_once(trial, tmp_path):
    harness, model = trial.harness, trial.model
    variables = harness.prepare(model.url) | {"HOME": str(harness.home), "PATH": f"{NODE / 'bin'}:{os.defpath}"}
    streams = tmp_path / "streams"
    streams.mkdir()

    def run(name, *options):
        command = [*harness.command(), "--output-format", "stream-json", "--verbose", *options]
        printed = subprocess.check_output(command, cwd=harness.project, env=variables, stdin=subprocess.DEVNULL)
        (streams / name).write_bytes(printed)
        return json.loads(printed.splitlines()[-1])

    brief = {"description": "look", "prompt": "Look.", "subagent_type": "general-purpose", "run_in_background": False}
    model.play(Call("Agent", brief), harness.shell("ls"), "Two files.", "Done.", harness.shell("pwd"), "Done again.")
    first = run("first.jsonl")
    last = run("resumed.jsonl", "--resume", first["session_id"])
    transcripts = harness.home / ".claude/projects"
    for paths in ([streams], [streams, transcripts], [transcripts, streams]):
        total = trial.cli.lines("usage", "--json", *paths)[-1]
        assert {kind: total["tokens"][kind] for kind in model.tokens} == model.tokens
        assert total["cost_usd"] == pytest.approx(last["total_cost_usd"])
        records = trial.cli.lines("scan", "--json", *paths)
        assert sum(record["tokens"]["output"] for record in records) == model.tokens["output"]
