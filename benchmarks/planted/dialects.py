"""How each harness's agent words a call. Each method gives the tool and its arguments."""

import posixpath
import shlex


class Shell:
    """An agent with nothing but a shell."""

    def __init__(self, cwd):
        self.cwd = cwd

    def shell(self, command):
        return "bash", {"command": command}

    def read(self, path, first=None, last=None):
        return self.shell(f"nl -ba {path}" + (f" | sed -n '{first},{last}p'" if first else ""))

    def search(self, pattern, path):
        return self.shell(f"grep -rn {shlex.quote(pattern)} {path}")

    def edit(self, path, old, new):
        script = f"p = Path({path!r})\np.write_text(p.read_text().replace({old!r}, {new!r}))"
        return self.shell(f"python - <<'EOF'\nfrom pathlib import Path\n{script}\nEOF")

    def edited(self, path):
        return ""

    def create(self, path, text):
        return self.shell(f"cat > {path} <<'EOF'\n{text}\nEOF")

    def spawn(self, role, brief):
        return "task", {"subagent_type": role, "prompt": brief}


class Codex(Shell):
    def shell(self, command):
        return "exec_command", {"cmd": command, "workdir": self.cwd}

    def search(self, pattern, path):
        return self.shell(f"rg -n {shlex.quote(pattern)} {path}")

    def edit(self, path, old, new):
        lines = [*(f"-{line}" for line in old.splitlines()), *(f"+{line}" for line in new.splitlines())]
        return self._patch("\n".join([f"*** Update File: {path}", "@@", *lines]))

    def edited(self, path):
        return f"Success. Updated the following files:\nM {path}"

    def create(self, path, text):
        return self._patch("\n+".join([f"*** Add File: {path}", *text.splitlines()]))

    def spawn(self, role, brief):
        return "spawn_agent", {"agent_type": role, "message": brief}

    def _patch(self, body):
        return "apply_patch", {"input": f"*** Begin Patch\n{body}\n*** End Patch"}


class ClaudeCode(Shell):
    def shell(self, command):
        return "Bash", {"command": command}

    def read(self, path, first=None, last=None):
        lines = {"offset": first, "limit": last - first + 1} if first else {}
        return "Read", {"file_path": posixpath.join(self.cwd, path), **lines}

    def search(self, pattern, path):
        return "Grep", {"pattern": pattern, "path": f"{self.cwd}/{path}", "output_mode": "content"}

    def edit(self, path, old, new):
        return "Edit", {"file_path": f"{self.cwd}/{path}", "old_string": old, "new_string": new}

    def edited(self, path):
        return f"The file {self.cwd}/{path} has been updated successfully."

    def create(self, path, text):
        return "Write", {"file_path": posixpath.join(self.cwd, path), "content": text}

    def spawn(self, role, brief):
        return "Task", {"subagent_type": role, "description": " ".join(brief.split()[:4]), "prompt": brief}


DIALECTS = {"claude-code": ClaudeCode, "codex": Codex, "mini-swe-agent": Shell}
