"""What a call prints is secret if the call reads secrets, whichever way the call and its result come in."""

import json
from random import Random

import pytest

from stallwatch.client.redact import Redactor, redact_by_context, scrub, without_digests
from stallwatch.client.redact.calls import REMEMBERED
from stallwatch.monitor.sources.hooks import hook_events
from stallwatch.monitor.sources.intake import Intake
from tests.client.secret_shapes import PASSWORDS, stays
from tests.support.engine import NOW

KEY = b"key"
SECRET = "q7Zx3KfW"


def shell(command):
    return "Bash", {"command": command}


# The call, and what it prints. No name there tells of a secret.
PRINTED = [
    (shell("cat .env"), "# Maps\nMAPS=§\nPORT=8080\nDEBUG=true\nEMPTY="),
    (shell("cd app && head -n 20 config/.env.production 2>/dev/null"), 'export MAPS="§"'),
    (shell("grep -n MAPS .env"), "3:MAPS=§"),
    (shell("grep MAPS .env | cut -d= -f2-"), "§"),
    (shell("ls; echo ---; cat .env; git status"), "README.md\nsrc\n---\nMAPS=§\nOn branch main"),
    (shell("git show HEAD:.env"), "MAPS=§"),
    (shell("ssh prod 'sudo cat /srv/app/.env'"), "MAPS=§"),
    (shell("docker compose exec -T app env | sort"), "HOME=/root\nMAPS=§\nPATH=/usr/bin:/bin"),
    (shell("printenv DB_PASSWORD"), "§"),
    (shell('echo "$API_KEY"'), "§"),
    (shell("source .env && echo $MAPS"), "§"),
    (shell("python -c \"import os; print(os.environ['JWT_SECRET'])\""), "§"),
    (shell("gh auth token"), "§\n"),
    (shell("cat /run/secrets/db"), "§"),
    (shell("vault kv get secret/app"), "Key     Value\n---     -----\nmaps    §"),
    (shell("vault kv get -format=json secret/app"), '{\n  "data": {\n    "maps": "§"\n  },\n  "version": 3\n}'),
    (shell("VAULT_ADDR=https://v vault kv get -field=maps secret/app"), "§"),
    (shell("kubectl -n prod get secret db -o jsonpath='{.data.maps}' | base64 -d"), "§"),
    (shell("kubectl get secret db -o jsonpath='{.data}'"), '{"maps":"§"}'),
    (shell("kubectl get secrets/db -o yaml | grep maps"), "  maps: §"),
    (shell("aws secretsmanager get-secret-value --secret-id a --query SecretString --output text"), "§"),
    (shell("aws ssm get-parameter --name a --with-decryption --query Parameter.Value"), '"§"'),
    (shell("gcloud secrets versions access latest --secret=a"), "§"),
    (shell("az keyvault secret show -n a --vault-name b --query value -o tsv"), "§"),
    (shell("op read op://app/db/maps"), "§"),
    (shell("heroku config -a app"), "=== app Config Vars\nMAPS:  §"),
    (shell("find . -name '.env*' -exec cat {} +"), "MAPS=§"),
    (shell("python -c \"print(open('.env').read())\""), "MAPS=§"),
    (shell("sed -n 's/^MAPS=//p' .env"), "§"),
    (shell('X=$(gh auth token) && echo "$X"'), "§"),
    (shell("aws secretsmanager get-secret-value --secret-id a --output text"), "arn:aws:a\t2024\t§\tAWSCURRENT"),
    (shell("doppler secrets"), "│ NAME │ VALUE │\n│ MAPS │ § │"),
    (shell("cat /proc/1/environ"), "HOME=/root\ufffdMAPS=§\ufffd"),
    (("shell", {"command": ["bash", "-lc", "sed -n '1,9p' .env"]}), "MAPS=§"),
    (("exec", {"input": 'text(await tools.exec_command({cmd: "cat .env"}))'}), "MAPS=§"),
    (("exec_command", {"cmd": "nl -ba .env"}), "     1\tMAPS=§"),
    (("Read", {"file_path": "/app/.env"}), "     1→MAPS=§\n     2→PORT=80"),
    (("Read", {"file_path": "/home/a/.pgpass"}), "1\t§"),
    (("read", {"filePath": "/app/secrets.yaml"}), "<file>\n00001| maps: §\n</file>"),
    (("Edit", {"file_path": "/app/.env"}), "The file /app/.env has been updated. Here is a part:\n     1→MAPS=§"),
    (("mcp__aws__get_secret_value", {"id": "a"}), '{"maps": "§"}'),
]


def step(intake, call, output, **link):
    tool, args = call
    envelope = {"v": 1, "session": "s", **(link or {"call_id": "c"})}
    return (
        intake.admit(envelope | {"id": "1", "type": "call", "tool": tool, "args": args}, NOW),
        intake.admit(envelope | {"id": "2", "type": "result", "output": output}, NOW),
    )


def shown(call, output):
    return without_digests(step(Intake(KEY), call, output)[1].output)


@pytest.mark.parametrize(("call", "output"), PRINTED, ids=lambda value: str(value)[:50])
def test_the_value_goes_and_the_rest_stays(call, output):
    assert shown(call, output.replace("§", SECRET)) == output.replace("§", "[secret]")
    assert shown(shell("make"), output.replace("§", SECRET)) == output.replace("§", SECRET)


def test_of_a_thousand_printed_values_at_most_one_stays():
    random = Random(0)
    left = []
    for _ in range(1000):
        call, output = random.choice(PRINTED)
        secret = random.choice(list(PASSWORDS.values()))(random)
        if stays(secret, shown(call, output.replace("§", secret))):
            left.append((call, secret))
    assert len(left) <= 1, left


@pytest.mark.parametrize(
    "command",
    [
        "cat .env.example",
        "grep -rn process.env src",
        "grep -c MAPS .env",
        "grep -rn MODE src/credentials app/reset-password",
        "git diff -- .env a.py",
        "grep .env .gitignore",
        "cut -d= -f1 .env",
        "cat .env > copy && make",
        "source .env && pytest",
        "env MODE=fast make",
        "set -e; make",
        "GH_TOKEN=$(gh auth token) make",
        "gh auth token | docker login --password-stdin",
        'echo "${API_KEY:+set} ${#API_KEY} $HOME"',
        "kubectl get secrets",
        "cat src/secrets.py docs/token.md",
        "git commit -m 'cat .env; printenv'",
        "cat > run.sh <<EOF\ncat .env\nEOF",
        "python - <<EOF\nenv\nEOF",
    ],
)
def test_a_command_that_prints_no_secret_keeps_its_output(command):
    output = f"MODE={SECRET}\n{SECRET}"
    assert shown(shell(command), output) == output


@pytest.mark.parametrize(
    "message",
    [
        "cat: .env: No such file or directory",
        "Exit code 1\nno oauth token found for github.com",
        'Error from server (NotFound): secrets "db" not found',
        "An error occurred (AccessDeniedException) when calling the GetSecretValue operation",
        "Error making API request.\n\nURL: GET https://v/v1/secret/a\nCode: 403. Errors:\n\n* permission denied",
        "No value found at secret/data/app",
        "bash: line 1: vault: command not found",
        "<tool_use_error>File does not exist.</tool_use_error>",
        "(Bash completed with no output)",
        "The user doesn't want to proceed with this tool use.",
    ],
)
@pytest.mark.parametrize("command", ["cat .env", "gh auth token"])
def test_a_message_stays(command, message):
    assert shown(shell(command), message) == message


@pytest.mark.parametrize("repeats", [1, 2000])
@pytest.mark.parametrize(("call", "output"), PRINTED[::4], ids=range(len(PRINTED[::4])))
def test_the_next_hop_changes_nothing_even_after_a_cut(call, output, repeats):
    events = step(Intake(KEY), call, "\n".join([output.replace("§", SECRET)] * repeats))
    next_hop = Intake(b"another key")
    assert [next_hop.parse(event.encode().encode(), NOW) for event in events] == list(events)
    assert SECRET not in events[1].output


def test_equal_outputs_stay_equal_and_others_differ():
    outputs = [step(Intake(KEY), shell("cat .env"), f"MAPS={value}")[1].output for value in ("abcd", "abcd", "abce")]
    assert outputs[0] == outputs[1] != outputs[2]


def test_what_is_written_to_a_file_of_secrets():
    edits = [{"old_string": "MAPS=walnut", "new_string": "garlic"}]
    args = {"file_path": "/app/.env", "content": "MAPS=walnut\nPORT=80", "edits": edits}
    written = step(Intake(KEY), ("Write", args), "")[0].args
    assert without_digests(json.dumps(written)) == json.dumps(args).replace("walnut", "garlic").replace(
        "garlic", "[secret]"
    )


def test_a_result_without_an_id_answers_the_latest_calls():
    intake = Intake(KEY)
    assert SECRET not in step(intake, shell("gh auth token"), SECRET, origin="sdk")[1].output
    assert step(intake, shell("git rev-parse HEAD"), SECRET, origin="sdk")[1].output == SECRET


def test_an_id_that_is_used_again_stands_for_the_later_call():
    intake = Intake(KEY)
    step(intake, shell("gh auth token"), SECRET)
    assert step(intake, shell("git rev-parse HEAD"), SECRET)[1].output == SECRET


def test_a_call_is_remembered_among_any_number_of_ordinary_ones_and_for_its_own_session():
    intake = Intake(KEY)
    step(intake, shell("gh auth token"), "")
    for number in range(REMEMBERED + 1):
        intake.admit({"v": 1, "id": "1", "session": "s", "type": "call", "call_id": str(number), "tool": "ls"}, NOW)
    result = {"v": 1, "id": "2", "type": "result", "call_id": "c", "output": SECRET}
    assert SECRET not in intake.admit(result | {"session": "s"}, NOW).output
    assert intake.admit(result | {"session": "other"}, NOW).output == SECRET


ENV = f"MAPS={SECRET}\nDB_PASSWORD=hunter22\nPORT=80"
CAT = {"command": "cat .env"}
AFTER = {
    "session_id": "s",
    "hook_event_name": "PostToolUse",
    "tool_use_id": "c",
    "tool_name": "Bash",
    "tool_input": CAT,
}
FILE = {"type": "text", "file": {"filePath": "/a/.env", "content": ENV, "startLine": 1}}
HOOKS = [
    ("claude-code", AFTER | {"tool_response": {"stdout": ENV, "stderr": ""}}),
    ("claude-code", AFTER | {"tool_name": "Read", "tool_input": {"file_path": "/a/.env"}, "tool_response": FILE}),
    ("claude-code", AFTER | {"hook_event_name": "PostToolUseFailure", "error": f"Exit code 1\n{ENV}"}),
    (
        "claude-code",
        {"session_id": "s", "hook_event_name": "PostToolBatch", "tool_calls": [AFTER | {"tool_response": ENV}]},
    ),
    ("codex", AFTER | {"tool_response": ENV}),
    (
        "gemini-cli",
        AFTER
        | {"hook_event_name": "AfterTool", "tool_name": "run_shell_command"}
        | {"tool_response": {"llmContent": f"Output: {ENV}\nProcess Group PGID: 1234567", "returnDisplay": ENV}},
    ),
    (
        "opencode",
        {
            "hook": "tool.execute.after",
            "input": {"tool": "bash", "sessionID": "s", "callID": "c", "args": CAT},
            "output": {"title": "cat .env", "output": ENV, "metadata": {"output": ENV, "exit": 0}},
        },
    ),
]


@pytest.mark.parametrize(("harness", "payload"), HOOKS, ids=range(len(HOOKS)))
def test_a_hook_gives_the_logs_result_whether_or_not_it_waited_in_the_spool(harness, payload):
    def output(payload):
        intake = Intake(KEY)
        return [intake.admit(draft, NOW) for draft in hook_events(harness, payload, NOW, "1")][-1].output

    redactor = Redactor(KEY)
    spooled = scrub("", redact_by_context(redactor, payload), redactor.field)
    assert SECRET not in json.dumps(spooled)
    assert output(spooled) == output(payload)
    for line in step(Intake(KEY), shell("cat .env"), ENV)[1].output.split("\n"):
        assert line in output(payload)
