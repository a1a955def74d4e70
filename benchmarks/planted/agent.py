"""Writes the events of planted steps, for the host's agent or a sub-agent of it."""

import posixpath

from stallwatch.monitor.events import EVENT

from .hosts import File

CHARACTERS_A_TOKEN = 4
LONGEST_TEXT = 14_000  # as the intake leaves it
REMARKS = ("", "", "Let me check.", "I'll look at this next.", "Now the next step.", "One more thing to try.")


def sized(text, tokens):
    """The text and size of an event that stands for so many tokens."""
    if tokens is None:
        return text, None
    size = int(tokens * CHARACTERS_A_TOKEN)
    return (text * (LONGEST_TEXT // len(text) + 1))[: min(size, LONGEST_TEXT)], size if size > LONGEST_TEXT else None


class Agent:
    def __init__(self, splice, session, context, parent=None):
        self.splice, self.session, self.context, self.parent = splice, session, context, parent
        self.dialect, self.random = splice.dialect, splice.random
        self.steps = 0
        self.planted = set()
        self.calls = []

    def emit(self, type, **fields):
        envelope = {"v": 1, "id": self.splice.new_id(), "session": self.session, "parent": self.parent}
        envelope["origin"] = self.splice.host.events[0].origin
        self.splice.events.append(EVENT.validate_python({**envelope, "time": self.splice.now, "type": type, **fields}))

    def tell(self, role, text, tokens=None):
        text, size = sized(text, tokens)
        self.emit("message", role=role, text=text, size=size)
        self.context += (size or len(text)) // CHARACTERS_A_TOKEN

    def rule(self, name, text, tokens=None):
        text, size = sized(text, tokens)
        self.emit("rule", name=name, text=text, size=size)
        self.context += (size or len(text)) // CHARACTERS_A_TOKEN

    def offer(self, name, description, **types):
        parameters = {"type": "object", "properties": {key: {"type": type} for key, type in types.items()}}
        self.emit("tool", name=name, description=description, parameters=parameters)
        self.context += len(description + str(parameters)) // CHARACTERS_A_TOKEN

    def reply(self, text=None):
        self.splice.wait(self.random.uniform(2, 8))
        reply = self.splice.new_id()
        text = self.random.choice(REMARKS) if text is None else text
        self.emit("usage", reply=reply, context=self.context, input=200, cache_read=self.context - 200, output=80)
        if text:
            self.emit("message", role="agent", text=text, reply=reply)
        self.context += 80
        return reply

    def call(self, call, reply):
        self.steps += 1
        self.planted.add(self.steps)
        self.calls.append(self.splice.new_id())
        self.emit("call", call_id=self.calls[-1], tool=call[0], args=call[1], reply=reply)
        return self.calls[-1]

    def answer(self, call_id, output, tokens=None, seconds=0.2, status="ok", **fields):
        self.splice.wait(seconds)
        output, size = sized(output, tokens)
        self.emit("result", call_id=call_id, output=output, size=size, status=status, **fields)
        self.context += (size or len(output)) // CHARACTERS_A_TOKEN

    def step(self, call, output, say=None, **result):
        self.answer(self.call(call, self.reply(say)), output, **result)

    def shell(self, command, output="", code=0, **more):
        self.step(self.dialect.shell(command), output, exit_code=code, status="error" if code else "ok", **more)

    def read(self, file, first=None, last=None, **more):
        lines = list(enumerate(file.text.splitlines(), 1))[first - 1 if first else 0 : last]
        shown = "\n".join(f"{number:6}\t{line}" for number, line in lines)
        self.step(self.dialect.read(file.path, first, last), shown, **more)

    def search(self, file, name, **more):
        self.step(self.dialect.search(name, posixpath.dirname(file.path)), matches(file, name), **more)

    def replace(self, file, old, new, **more):
        self.step(self.dialect.edit(file.path, old, new), self.dialect.edited(file.path), **more)
        return File(file.path, file.text.replace(old, new))

    def edit(self, file, **more):
        old = self.random.choice(file.own_lines)
        return self.replace(file, old, f"{old}  # case {self.random.randrange(10**4)}", **more)

    def test(self, file, failing=None):
        """Runs the tests of a file. `failing` names one that fails."""
        folder, name = posixpath.split(file.path)
        stem, count, seconds = name.partition(".")[0], 3 + len(file.path), f"{self.random.uniform(0.3, 9):.2f}s"
        if name.endswith(".go"):
            command, passed = f"go test ./{folder}/ -run {stem.title()}", f"ok  \t{folder}\t{seconds}"
            failed = f"--- FAIL: Test{failing} (0.00s)\n    got nil, want error\nFAIL\nFAIL\t{folder}\t{seconds}"
        else:
            command, passed = f"python -m pytest tests/test_{stem}.py -q", f"{count} passed in {seconds}"
            failed = f"FAILED tests/test_{stem}.py::test_{failing} - AssertionError\n1 failed, {passed}"
        self.shell(command, failed if failing else passed, code=int(bool(failing)))

    def compact(self, summary_tokens=600):
        before, self.context = self.context, self.splice.prefix
        self.emit("compaction", trigger="auto", tokens_before=before, tokens_after=self.context + int(summary_tokens))
        self.tell("summary", "The work so far: the cause is being traced, and the fix is not done. ", summary_tokens)

    def delegate(self, *jobs):
        """Starts a sub-agent for each (role, brief), all in one reply."""
        reply, children = self.reply(), []
        for role, brief in jobs:
            child = Agent(self.splice, self.splice.new_id(), self.splice.prefix, self.session)
            child.spawned_by = self.call(self.dialect.spawn(role, brief), reply)
            facts = {name: self.splice.host.fact(name) for name in ("harness", "model", "cwd")}
            child.emit("session", spawned_by=child.spawned_by, **facts)
            child.tell("user", brief)
            children.append(child)
        self.splice.agents += children
        return children

    def collect(self, child, report):
        child.reply(report)
        child.emit("end")
        self.answer(child.spawned_by, report, child=child.session)


def matches(file, name):
    lines = enumerate(file.text.splitlines(), 1)
    return "\n".join(f"{file.path}:{number}:{line}" for number, line in lines if name in line)
