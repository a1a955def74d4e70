"""What `cat .env` prints is in nothing that is kept, whichever way it comes in."""

import json
import subprocess
import sys

from tests.fuzz.seeds import otlp_request
from tests.support.product import eventually
from tests.support.transcript import Transcript

CAT = {"command": "cat .env"}
SDK_AGENT = """import sys
from stallwatch.client.sdk import Session
with Session("sdk") as session, session.step("bash", {"command": "cat .env"}) as step:
    step.result(sys.argv[1])
"""


def printed(way):
    return f"{way}=walnut-garlic"


def test_from_a_followed_log_hooks_telemetry_and_the_sdk(cli, start, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    monitor = start("watch", logs)
    agent = {"STALLWATCH_TO": monitor.url}
    cli.ok("connect", "claude-code", **agent)
    hook = json.loads((cli.home / ".claude/settings.json").read_text())["hooks"]["PostToolUse"][0]["hooks"][0]

    def run_hook(session, output):
        call = {"session_id": session, "tool_use_id": "1", "tool_name": "Bash", "tool_input": CAT}
        payload = json.dumps(call | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output}})
        subprocess.run(hook["command"], shell=True, input=payload, text=True, env=cli.variables, check=True)

    log = Transcript("followed", live=True).user("Look.").call("c", "Bash", CAT)
    log.write(logs / "followed.jsonl")
    eventually(lambda: monitor.record("followed"))

    monitor.kill()  # so that the hook and the SDK spool, and the log's result comes to another process than its call
    run_hook("spooled", printed("SPOOLED"))
    command = [sys.executable, "-c", SDK_AGENT, printed("SDK")]
    subprocess.run(command, env=cli.variables | agent, cwd=cli.home, check=True)
    spooled = " ".join(entry.read_text() for entry in cli.home.glob(".local/share/stallwatch/spool/*/0*"))
    assert "SPOOLED=[secret:" in spooled and "SDK=[secret:" in spooled and "walnut" not in spooled
    monitor.start()

    log.result("c", printed("FOLLOWED")).write(logs / "followed.jsonl")
    run_hook("hooked", printed("HOOKED"))
    told = {"arguments": json.dumps(CAT), "result": printed("TRACED")}
    attributes = {f"gen_ai.tool.call.{name}": value for name, value in told.items()}
    attributes |= {"gen_ai.operation.name": "execute_tool", "session.id": "traced"}
    monitor.http.post("/v1/traces", json=otlp_request("traces", "own", "bash", attributes)).raise_for_status()

    for session in ("followed", "hooked", "traced"):
        page = f"/step?session={session}&number=1"
        eventually(lambda: f"{session.upper()}=[secret]" in monitor.http.get(page).text)
    cli.ok("backup", tmp_path / "backup.db")
    assert b"walnut" not in (tmp_path / "backup.db").read_bytes()
