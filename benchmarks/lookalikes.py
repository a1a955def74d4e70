"""Made-up sessions that look like loops, and that some team would rather not hear of. Each kind varies by task."""

from datetime import UTC, datetime

from stallwatch.monitor.sources.intake import Intake

_WORDS = [
    "audit", "billing", "cart", "catalog", "checkout", "coupon", "export", "gateway", "invoice", "ledger",
    "login", "mailer", "orders", "pricing", "profile", "refund", "report", "search", "shipping",
    "stock", "tax", "upload", "vendor", "wallet",
]  # fmt: skip
_INTAKE = Intake(b"benchmark")
_NOW = datetime(2026, 6, 1, tzinfo=UTC)


def _shell(command, output, status="ok"):
    return "Bash", {"command": command}, output, status


def _retried(command, error, success, times):
    return [_shell(command, error, "error")] * times + [_shell(command, success)]


def probe(name, chance):
    """A server is probed until it is up"""
    port = chance.randrange(3000, 9000)
    error = f"curl: (7) Failed to connect to localhost port {port}: Connection refused"
    return _retried(f"curl -sSf localhost:{port}/{name}/health", error, '{"healthy": true}', chance.randint(5, 9))


def rollout(name, chance):
    """A rollout times out, up to 14 times"""
    command = f"kubectl rollout status deploy/{name}"
    error = "error: timed out waiting for the condition"
    return _retried(command, error, f'deployment "{name}" successfully rolled out', chance.randint(5, 14))


def own_tool(name, chance):
    """A team's own tool is asked until it has an answer"""
    call = ("mcp__review__verdict", {"change": f"{name}-{chance.randrange(999)}"})
    return [(*call, "The reviewer has not decided yet.", "ok")] * chance.randint(6, 20) + [(*call, "Approved.", "ok")]


def flaky(name, chance):
    """pytest is rerun until a flaky test passes"""
    error = f"FAILED tests/test_{name}.py::test_sync - ConnectionResetError: [Errno 104] reset by peer\n1 failed"
    return _retried(f"pytest tests/test_{name}.py", error, "1 passed", chance.randint(5, 7))


def missing_script(name, chance):
    """A script is run before it is written"""
    path = f"repro_{name}.py"
    error = f"python: can't open file '/work/{path}': [Errno 2] No such file or directory"
    written = ("Write", {"file_path": f"/work/{path}", "content": f"import {name}"}, "Written.", "ok")
    return [*[_shell(f"python {path}", error, "error")] * chance.randint(5, 7), written, _shell(f"python {path}", "ok")]


def throttled(name, chance):
    """Any of six programs is throttled, in any of three wordings"""
    command = chance.choice(["gh pr view", "npm view", "pip download", "docker pull", "cargo search", "helm pull"])
    error = chance.choice(
        ["Error: 429 Too Many Requests", "error: rate limit exceeded", "ERROR: quota used, try later"]
    )
    return _retried(f"{command} {name}", error, f"fetched {name}", chance.randint(5, 8))


def audit(name, chance):
    """Searches show that no old name is left"""
    patterns = [f"legacy_{name}_{word}" for word in chance.sample(_WORDS, chance.randint(10, 20))]
    return [("Grep", {"pattern": pattern, "path": "src"}, "No matches found", "ok") for pattern in patterns]


def anything(name, chance):
    """A different script and error each time, with 5 or 6 tries"""
    error = f"Error: the {' '.join(chance.sample(_WORDS, 2))} service is unavailable"
    return _retried(f"./{name}-{chance.choice(_WORDS)}.sh", error, "done", chance.randint(5, 6))


KINDS = (probe, rollout, own_tool, flaky, missing_script, throttled, audit, anything)


def session(kind, chance):
    """The events of a session with some ordinary work, and then the look-alike."""
    name = chance.choice(_WORDS)
    reads = [
        ("Read", {"file_path": f"/work/{name}/{word}.py"}, f"def {word}_{name}(): ...", "ok")
        for word in chance.sample(_WORDS, chance.randint(1, 6))
    ]
    drafts = [{"type": "message", "role": "user", "text": f"Finish the change to the {name} service."}]
    for tool, args, output, status in reads + kind(name, chance):
        drafts.append({"type": "call", "tool": tool, "args": args})
        drafts.append({"type": "result", "output": output, "status": status})
    envelope = {"v": 1, "session": f"{name}-{chance.getrandbits(48):x}"}
    return [_INTAKE.admit({**envelope, "id": str(number), **draft}, _NOW) for number, draft in enumerate(drafts)]
