"""A result of any size is a step, through the installed hooks and the SDK."""

import json
import subprocess
import sys

import pytest

from stallwatch.streams.store.journal import Journal
from tests.support.product import eventually


def text(megabytes):
    return "first line\n" + "a line of some output\n" * (megabytes * 10**6 // 22) + "last line"


def claude_code(response):
    call = {"tool_name": "Bash", "tool_input": {"command": "cat big"}, "tool_use_id": "1"}
    return {"session_id": "s", "hook_event_name": "PostToolUse", **call, "tool_response": response}


def stored_result(cli, watch):
    eventually(lambda: watch.record("s")["steps"] == 1)
    journal = Journal(cli.home / ".local/share/stallwatch/journal.db")
    try:
        [result] = eventually(lambda: [event for event in journal.events("s") if event.type == "result"])
    finally:
        journal.database.close()
    assert watch.record("s")["lost_events"] == 0
    assert "Lost" not in cli("doctor").stdout
    assert "first line" in result.output[:50] and "last line" in result.output[-50:] and len(result.output) < 16_000
    return result


def run_hook(cli, payload):
    command = json.loads((cli.home / ".claude/settings.json").read_text())["hooks"]["PostToolUse"][0]["hooks"][0]
    subprocess.run(command["command"], shell=True, input=json.dumps(payload).encode(), env={}, check=True)


@pytest.mark.parametrize(("megabytes", "is_down"), [(10, False), (10, True), (100, False)])
def test_a_hooks_long_result(cli, start, megabytes, is_down):
    watch = start("watch")
    cli.ok("connect", "claude", "--to", watch.url)
    if is_down:
        watch.kill()
    run_hook(cli, claude_code({"stdout": (output := text(megabytes))}))
    if is_down:
        watch.start()
    result = stored_result(cli, watch)
    assert result.size == len(output)
    assert f"{len(output) - 14_000} characters cut" in result.output


@pytest.mark.parametrize("shape", ["lines", "blocks"])
def test_a_hooks_result_of_many_small_parts(cli, start, shape):
    watch = start("watch")
    cli.ok("connect", "claude", "--to", watch.url)
    lines = text(3).split("\n")
    run_hook(cli, claude_code(lines if shape == "lines" else [{"type": "text", "text": line} for line in lines]))
    stored_result(cli, watch)


def test_the_sdks_long_result_costs_no_later_event(cli, start):
    watch = start("watch")
    agent = """if True:
        import sys
        from stallwatch.client.sdk import Session
        output = sys.stdin.read()
        with Session("s") as session:
            session.step("bash", {"command": "cat big"}).result(output)
            session.outcome("pass")
    """
    variables = cli.variables | {"STALLWATCH_TO": watch.url}
    subprocess.run([sys.executable, "-c", agent], input=text(40), text=True, env=variables, cwd=cli.home, check=True)
    assert stored_result(cli, watch).size == len(text(40))
    assert eventually(lambda: watch.record("s")["outcome"]) == "pass"
