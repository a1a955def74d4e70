"""The CPU time of a hook call and of `stallwatch --help`, against that of an interpreter that does nothing.

python -m benchmarks.speed_start
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.speed_scan import STALLWATCH, compare, seconds
from tests.support.product import Cli, Role, eventually

CALL = {"tool_use_id": "t", "tool_name": "Bash", "tool_input": {"command": "ls"}}
PAYLOAD = {"hook_event_name": "PreToolUse", "session_id": "s", **CALL}


def main():
    with tempfile.TemporaryDirectory() as home, Role(cli := Cli(Path(home)), "watch") as watch:
        cli.ok("connect", "claude-code", "--to", watch.url)
        hooks = json.loads(Path(home, ".claude/settings.json").read_text())["hooks"]["PreToolUse"]
        command, payload = hooks[0]["hooks"][0]["command"], json.dumps(PAYLOAD).encode()

        def through_a_shell(command):
            return lambda: seconds("sh", "-c", command, home=home, input=payload)

        print("| | CPU time | cores busy |\n|---|---|---|")
        contenders = {
            "`python -c pass`": f"{sys.executable} -c pass",
            "a hook call": command,
            "`stallwatch --help`": f"{STALLWATCH} --help",
        }
        compare({name: through_a_shell(command) for name, command in contenders.items()}, rounds=40)
        eventually(lambda: watch.record("s")["steps"])  # or the hook did no work


if __name__ == "__main__":
    main()
