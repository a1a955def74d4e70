"""Secrets are planted in all that comes in, and looked for in all that is kept or goes out."""

import asyncio
import hashlib
import json
import subprocess
import sys
from copy import deepcopy

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from stallwatch.client.redact import IDS
from stallwatch.monitor.sources.intake import KEPT_AT_EACH_END
from stallwatch.monitor.sources.readers.log import NotALog
from stallwatch.streams.store.tokens import agent_token
from tests.fuzz.mutation import slots
from tests.fuzz.seeds import LOGS, otlp_request, written
from tests.support.engine import read
from tests.support.model_api import KEY, ModelApi
from tests.support.product import eventually
from tests.support.receiver import Receiver
from tests.support.transcript import Transcript

# Each `@@` becomes a random value. They are built from parts, so that secret scanners do not trip on this file.
KINDS = [
    "sk-ant-" + "api03-@@",
    "sk-" + "proj-@@",
    "ghp" + "_@@",
    "glpat" + "-@@",
    "xoxb" + "-1234567890-@@",
    "AIza" + "@@",
    "sk_live" + "_@@",
    "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.@@",
    "aws_secret_access_key = @@",
    "DB_PASSWORD=@@",
    '{"api_key": "@@"}',
    "Authorization: Bearer @@",
    "Cookie: sid=@@",
    "postgres://app:@@@db/app",
    "login --password @@",
    "-----BEGIN RSA PRIVATE" + " KEY-----\n@@\n-----END RSA PRIVATE KEY-----",
]
VALUES = ["Qz7" + hashlib.sha256(kind.encode()).hexdigest()[:40] for kind in KINDS]
PLANTED = [kind.replace("@@", value) for kind, value in zip(KINDS, VALUES, strict=True)]
ALL = "\n".join(PLANTED)
SDK_AGENT = """import sys
from stallwatch.client.sdk import Session
with Session("sdk", task=sys.argv[1]) as session, session.step("bash", {"command": sys.argv[1]}) as step:
    step.result(sys.argv[1])
"""


def leaks(text, secrets=VALUES):
    """Any 12 characters count, so a secret that was cut in two or put in lower case is found too."""
    text = text.lower()
    return [s for s in secrets if any(s[start : start + 12].lower() in text for start in range(len(s) - 11))]


def topics(address, prefix):
    async def run():
        async with AIOKafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest") as consumer:
            counts = {"events": 4, "control": 1, "dead-letters": 1}
            consumer.assign(parts := [TopicPartition(prefix + t, n) for t in counts for n in range(counts[t])])
            return [await consumer.getone() for _ in range(sum((await consumer.end_offsets(parts)).values()))]

    return asyncio.run(run())


@pytest.mark.parametrize("name", LOGS)
def test_no_field_of_any_format_lets_one_through_but_as_an_id(name):
    records, shown = deepcopy(LOGS[name][:6]), 0
    for number, (holder, key) in enumerate(slots(records)):
        if isinstance(good := holder[key], str):
            holder[key] = f"{good} {PLANTED[number % len(PLANTED)]}"
            try:
                events, problems = read(written(records))
            except NotALog:
                events, problems = [], []
            kept = " ".join([*(event.model_dump_json(exclude=set(IDS)) for event in events), *map(str, problems)])
            assert not leaks(kept), (key, good)
            holder[key], shown = good, shown + ("[secret:" in kept)
    assert shown


def test_from_logs_hooks_telemetry_and_the_sdk_to_all_that_is_kept_or_sent(cli, start, kafka, postgres, tmp_path):
    own = {name: hashlib.sha256(name.encode()).hexdigest()[:24] for name in ("database", "webhook", "key")}
    database, prefix = postgres.new_database().replace("@", f":{own['database']}@"), f"{tmp_path.name[-20:]}."
    cli.variables |= {"STALLWATCH_DATABASE": database, "STALLWATCH_REDACTION_KEY": own["key"]}
    token = cli.ok("token", "create", "agents", "--scope", "send").strip()
    secrets = [*VALUES, *own.values(), token[4:], agent_token(token)[6:]]
    flags, seen = ("--kafka", kafka.address, "--topic-prefix", prefix), {}

    log = Transcript("leaky", live=True).user(f"Deploy it. {ALL}").run("env", f"{ALL}\n{token}\n{agent_token(token)}")
    log.run("cat big", "x " * (KEPT_AT_EACH_END // 2 - 12) + PLANTED[2] + " y" * 9000).say(ALL)
    log.call("c", "mcp__vault__put", {"password": VALUES[0], PLANTED[1]: [ALL]}).result("c", ALL)
    for _ in range(9):
        log.run(f"deploy {PLANTED[3]}", f"Error: refused {PLANTED[13]}", exit_code=1)
    file = log.write(tmp_path / "leaky.jsonl")
    assert leaks(file.read_text()) == VALUES

    with Receiver().up() as webhook, ModelApi(lambda question: '{"step": 1}') as model:
        gateway = start("gateway", *flags, STALLWATCH_PARTITIONS=4)
        notify = f"json://127.0.0.1:{webhook.server_port}/{own['webhook']}"
        worker = start("worker", *flags, "--control", "nudge", "--notify", notify)
        agent = {"STALLWATCH_TOKEN": token, "STALLWATCH_TO": gateway.url}

        gateway.kill()  # so that the hook and the SDK spool
        cli.ok("connect", "claude-code", **agent)
        hook = json.loads((cli.home / ".claude/settings.json").read_text())["hooks"]["PostToolUse"][0]["hooks"][0]
        call = {"session_id": "hooked", "tool_name": "Bash", "tool_input": {"command": ALL}, "tool_response": ALL}
        payload = json.dumps(call | {"hook_event_name": "PostToolUse", "tool_use_id": "1"})
        subprocess.run(hook["command"], shell=True, input=payload, text=True, env=cli.variables, check=True)
        subprocess.run([sys.executable, "-c", SDK_AGENT, ALL], env=cli.variables | agent, cwd=cli.home, check=True)
        spooled = [entry.read_text() for entry in cli.home.glob(".local/share/stallwatch/spool/*/0*")]
        # An entry's first line has its writer's agent token, with which it is sent later.
        seen["spool"] = " ".join(entry.replace(f'"token": "{agent_token(token)}"', "", 1) for entry in spooled)
        assert "hooked" in seen["spool"] and '"sdk"' in seen["spool"]
        gateway.start()

        as_agent = {"Authorization": f"Bearer {token}"}  # a session belongs to the token that began it
        gateway.http.post("/v1/hooks/claude-code", content=payload, headers=as_agent).raise_for_status()
        attributes = {"gen_ai.operation.name": "execute_tool", "session.id": "traced", "gen_ai.tool.call.result": ALL}
        gateway.http.post("/v1/traces", json=otlp_request("traces", "own", "bash", attributes)).raise_for_status()
        facts = {"v": 1, "id": "f", "session": "leaky", "type": "session", "obeys": ["nudge"], "config": PLANTED[4]}
        lines = "\n".join(json.dumps(facts | {"tags": tags}) for tags in ({"project": PLANTED[5]}, {ALL: 1}))
        seen["refusals"] = gateway.http.post("/v1/events", content=lines, headers=as_agent).text
        cli.ok("send", file, **agent)
        eventually(lambda: gateway.record("leaky")["alerts"] and gateway.record("traced") and gateway.record("hooked"))
        gateway.http.post("/v1/sessions/leaky/control", json={"action": "nudge", "text": ALL}).raise_for_status()
        seen["metrics"] = gateway.get("/metrics").text + worker.get("/metrics").text
        seen["notifications"] = json.dumps([arrival.body for arrival in eventually(lambda: webhook.arrivals)])
        gateway.post([{"v": 1, "id": "e", "session": "leaky", "type": "end"}])
        eventually(lambda: gateway.record("leaky")["state"] == "ended")
        for route in ("/v1/sessions/leaky", "/", "/sessions/leaky", "/step?session=leaky&number=1"):
            seen[route] = gateway.http.get(route).raise_for_status().text
        seen["report"] = cli.ok("report", "leaky", "--out", "-")
        cli.ok("judge", file, "--judge", "openai/judge", "--judge-url", model.url, OPENAI_API_KEY=KEY)
        seen["model requests"] = json.dumps([question.body for question in model.questions])

    records = topics(kafka.address, prefix)
    assert {record.topic.removeprefix(prefix) for record in records} >= {"events", "control"}
    seen["topics"] = repr([(record.key, record.value, record.headers) for record in records])
    seen["logs"] = gateway.log.read_text() + worker.log.read_text()
    cli.ok("backup", tmp_path / "backup.db")
    seen["database"] = (tmp_path / "backup.db").read_bytes().decode("latin-1")
    assert {place: found for place, text in seen.items() if (found := leaks(text, secrets))} == {}
    assert [place for place, text in seen.items() if "[secret" not in text] == []  # each did get the text
