"""Hooks and `watch` on one real disk, which fills up."""

import json
import subprocess

import pytest

from tests.servers.small_disk import SmallDisk
from tests.support.product import COMMAND, NO_JOBS, Role, eventually


class Machine(Role):
    """A `watch`, and the commands that share its mounts."""

    def __init__(self, cli, disk):
        super().__init__(cli, "watch", "--data", disk.folder, **NO_JOBS)
        self._cli = cli
        self._disk = disk

    def command(self):
        return self._disk.around(super().command())

    def shell(self, line, input=""):
        enter = ["nsenter", f"--target={self.process.pid}", "--user", "--mount", "--preserve-credentials"]
        command = [*enter, "env", "-i", "PATH=/usr/bin:/bin", *self._variables, "sh", "-c", line]
        return subprocess.run(command, input=input, capture_output=True, text=True, check=False)

    def stallwatch(self, words):
        return self.shell(f"{COMMAND} {words} --data {self._disk.folder}")

    def step(self, session, number):
        hooks = json.loads((self._cli.home / ".claude/settings.json").read_text())["hooks"]
        call = {"tool_name": "Bash", "tool_input": {"command": f"echo {number}"}, "tool_use_id": str(number)}
        payload = {"session_id": session, "hook_event_name": "PostToolUse", **call, "tool_response": "text " * 2000}
        run = self.shell(hooks["PostToolUse"][0]["hooks"][0]["command"], json.dumps(payload))
        assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize("room", ["reserved", "elsewhere"])
def test_each_step_is_stored_or_counted_in_its_own_session(cli, tmp_path, room):
    disk = SmallDisk(tmp_path / "disk", 8)
    with Machine(cli, disk) as machine:
        machine.stallwatch(f"connect claude --to {machine.url}").check_returncode()
        machine.step("a", 0)
        eventually(lambda: machine.record("a"))
        if room == "reserved":
            machine.shell("mount -t tmpfs -o ro none /dev/shm").check_returncode()
        else:
            machine.shell(f"mount -t tmpfs none /dev/shm && rm -r {disk.folder}/spool").check_returncode()
        disk.fill(machine)
        for number, session in enumerate("ababa", 1):
            machine.step(session, number)
        eventually(lambda: "Lost from the spool so far: 5." in machine.stallwatch("doctor").stdout)
        full = machine.stallwatch("doctor")
        assert full.returncode == 2 and "no space left" in full.stdout

        disk.free(machine)
        machine.step("c", 6)

        def counts():
            return [(record["steps"], record["lost_events"]) for record in map(machine.record, "abc")]

        eventually(lambda: counts() == [(1, 3), (0, 2), (1, 0)])
        assert "Lost from the spool so far: 5." in machine.stallwatch("doctor").stdout
