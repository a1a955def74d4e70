"""An agent that really works in a repository, and leaves a log in Claude Code's format."""

import os
import subprocess
import time

from stallwatch.client.snapshots.store import SnapshotStore
from stallwatch.client.snapshots.taking import take
from tests.support.sandbox import write_files
from tests.support.transcript import Transcript

FILES = {
    "rate.sh": "RATE=2\n",
    "price.sh": '. ./rate.sh\necho "$((RATE * 10))"\n',
    "check.sh": '[ "$(sh price.sh)" = 20 ] && echo "1 passed in 0.1s" || { echo "1 failed in 0.1s"; exit 1; }\n',
    ".gitignore": "*.log\n.venv/\n",
}
CHECK = "sh check.sh"


def git(folder, *arguments, **options):
    identity = "-c", "user.name=dev", "-c", "user.email=dev@example.org"
    variables = {"PATH": os.defpath, "HOME": str(folder.parent)}
    command = ["git", *identity, *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=variables, check=True, capture_output=True, **options
    ).stdout.decode()


def repository(folder, files=FILES):
    write_files(folder, files)
    git(folder, "init", "--template=", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Start")
    return folder


def everything_in(folder):
    """Each file and folder with its content and its times of change, so that any write shows."""
    found = {}
    for path in (folder, *folder.rglob("*")):
        status = path.lstat()
        found[path] = status.st_mtime_ns, status.st_ctime_ns, path.is_file() and path.read_bytes()
    return found


class Worker:
    """With `snapshots`, each turn has them as hooks would take them."""

    def __init__(self, folder, snapshots=None, agent=None):
        self.folder = folder
        self.log = Transcript("work-1", agent, live=True)
        self.log._common["cwd"] = str(folder)
        self.steps = 0
        self._snapshots = snapshots and SnapshotStore(snapshots)
        self._helpers = {}

    def prompt(self, text="Tidy the prices."):
        self.snapshot("start")
        self.log.user(text)
        return self

    def done(self, text="Done."):
        self.log.say(text, stop_reason="end_turn")
        return self.snapshot("end")

    def snapshot(self, moment, began=None):
        if self._snapshots:
            take(self._snapshots, "work-1", str(self.folder), moment, began or time.time())
        return self

    def tool(self, name, args, output="", error=False, do=lambda: None, **fields):
        self.steps += 1
        id = f"toolu-{id_of(self)}-{self.steps}"
        self.log.call(id, name, args)
        self.log.result(id, do() or output, error, **fields)
        return self

    def read(self, name):
        lines = (self.folder / name).read_text().split("\n")
        output = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
        return self.tool("Read", {"file_path": str(self.folder / name)}, output)

    def write(self, name, text):
        def do():
            write_files(self.folder, {name: text})

        return self.tool("Write", {"file_path": str(self.folder / name), "content": text}, "Written.", do=do)

    def edit(self, name, old, new):
        file = self.folder / name

        def do():
            assert file.read_text().count(old) == 1
            file.write_text(file.read_text().replace(old, new))

        return self.tool("Edit", {"file_path": str(file), "old_string": old, "new_string": new}, "Updated.", do=do)

    def run(self, command, cwd="."):
        self.steps += 1
        id = f"toolu-{id_of(self)}-{self.steps}"
        self.log.call(id, "Bash", {"command": command})
        variables = {"PATH": os.defpath, "HOME": str(self.folder.parent)}
        done = subprocess.run(
            ["bash", "-c", f"exec 2>&1\n{command}"],
            cwd=self.folder / cwd,
            env=variables,
            capture_output=True,
            text=True,
            check=False,
        )
        output = f"Exit code {done.returncode}\n{done.stdout}" if done.returncode else done.stdout
        self.log.result(id, output, bool(done.returncode))
        return self

    def delegate(self, work):
        name = f"helper{len(self._helpers)}"
        helper = self._helpers[name] = Worker(self.folder, agent=name)

        def do():
            helper.log.user("Do your part.")
            work(helper)
            helper.done()

        args = {"subagent_type": "general-purpose", "prompt": "Do your part."}
        return self.tool("Task", args, "Done.", do=do, toolUseResult={"agentId": name})

    def save(self, folder):
        for name, helper in self._helpers.items():
            helper.log.write(folder / "work-1" / "subagents" / f"agent-{name}.jsonl")
        return self.log.write(folder / "work-1.jsonl")


def id_of(worker):
    return worker.log._common.get("agentId", "own")
