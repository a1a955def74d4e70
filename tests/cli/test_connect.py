import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.client.connect.harnesses import claude_code, gemini_cli, named
from stallwatch.client.connect.hooks import FORWARDER, shell_line
from stallwatch.monitor.errors import UserError
from stallwatch.streams.connections import Connections
from stallwatch.streams.store.tokens import agent_token
from tests.support.product import TOKEN, eventually, only_sentence
from tests.support.receiver import Receiver, http

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint // 日本"}]}
SETTINGS = {"model": "x", "hooks": {"PreToolUse": [THEIRS], "Future": [THEIRS]}, "env": {"A": "1"}}
COMMAND = ["/a b/python", "-I", "-S", f"/lib/{FORWARDER}", "/data/c.json"]
HOOKS = named("claude").hooks


@pytest.fixture
def settings(cli):
    (cli.home / ".claude").mkdir()
    return cli.home / ".claude/settings.json"


@pytest.fixture
def monitor():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(autouse=True)
def closed_port(cli):
    """`connect` asks the monitor, and must not reach one that runs on this machine."""
    with Receiver() as closed:
        cli.variables["STALLWATCH_PORT"] = str(closed.server_port)
        yield closed


def connection_file(cli, harness="claude-code"):
    return cli.home / f".local/share/stallwatch/connections/{harness}.json"


def fixes(run):
    found = [line for line in run.stdout.splitlines() if line.startswith("FIX")]
    assert run.returncode == (2 if found else 0)
    return "\n".join(found)


@pytest.mark.parametrize(
    ("name", "harness", "variables", "file", "logs"),
    [
        ("claude", "claude-code", ["CLAUDE_CONFIG_DIR"], "settings.json", "projects"),
        ("codex", "codex", ["CODEX_HOME"], "hooks.json", "sessions"),
        ("Gemini", "gemini-cli", ["GEMINI_CLI_HOME"], ".gemini/settings.json", ".gemini/tmp"),
        ("qoder", "qoder", ["QODER_CONFIG_DIR"], "settings.json", "projects"),
        ("copilot", "copilot-cli", ["COPILOT_HOME"], "hooks/stallwatch.json", "session-state"),
        ("openclaw", "openclaw", ["OPENCLAW_STATE_DIR"], "extensions/stallwatch/index.js", "agents"),
        ("cline", "cline", ["CLINE_DIR"], "plugins/stallwatch.js", "data/sessions"),
        (
            "opencode",
            "opencode",
            ["XDG_CONFIG_HOME", "XDG_DATA_HOME"],
            "opencode/plugins/stallwatch.js",
            "opencode/opencode.db",
        ),
    ],
)
def test_each_harness_is_connected_where_it_lives_and_leaves_no_trace(
    cli, closed_port, name, harness, variables, file, logs
):
    moved, data = cli.home / "moved", cli.home / "data"
    cli.ok("connect", name, "--data", "data", **dict.fromkeys(variables, str(moved)))
    written = data / f"connections/{harness}.json"
    connection = json.loads(written.read_text())
    assert (connection["url"], connection["token"]) == (closed_port.url, agent_token(TOKEN))
    assert (connection["logs"], connection["spool"]) == ([str(moved / logs)], str(data / "spool"))
    assert written.stat().st_mode & 0o777 == 0o600
    text = (moved / file).read_text()
    assert str(written) in text and connection["token"] not in text and connection["key"] not in text
    cli.ok("disconnect", name, "--data", "data")
    assert not written.exists() and not any(path.is_file() for path in moved.rglob("*"))


def test_the_users_settings_keep_their_content_layout_mode_and_link(cli, settings):
    real = cli.home / "dotfiles.json"
    original = ("\ufeff" + json.dumps(SETTINGS, indent="\t", ensure_ascii=False).replace("\n", "\r\n")).encode()
    real.write_bytes(original)
    real.chmod(0o640)
    settings.symlink_to(real)
    cli.ok("connect", "claude")
    once = real.read_bytes()
    hooks = json.loads(once)["hooks"]
    assert hooks["PreToolUse"][0] == THEIRS and FORWARDER in str(hooks["PostToolBatch"])
    cli.ok("connect", "claude")
    assert real.read_bytes() == once
    cli.ok("disconnect", "claude")
    assert (real.read_bytes(), real.stat().st_mode & 0o777, settings.is_symlink()) == (original, 0o640, True)
    assert "was not connected" in cli("disconnect", "claude").stderr


def test_cursor_s_own_hooks_stay_and_its_transcripts_are_not_followed(cli):
    theirs = {"version": 1, "hooks": {"stop": [{"command": "./notify.sh"}]}}
    file = cli.home / ".cursor/hooks.json"
    file.parent.mkdir()
    file.write_text(json.dumps(theirs))
    cli.ok("connect", "cursor")
    first, ours = json.loads(file.read_text())["hooks"]["stop"]
    assert first == {"command": "./notify.sh"} and FORWARDER in ours["command"]
    hooks = named("cursor").hooks
    assert hooks.edited(file, hooks.installed(file)) is None
    assert json.loads(connection_file(cli, "cursor").read_text())["logs"] == []
    cli.ok("disconnect", "cursor")
    assert json.loads(file.read_text()) == theirs


def test_hooks_of_an_older_install_are_replaced_in_place(settings):
    old = {"type": "command", "command": f"/old/python /old/{FORWARDER} x"}
    mixed = THEIRS | {"hooks": [old, *THEIRS["hooks"]]}
    settings.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [old]}, mixed], "Gone": [{"hooks": [old]}]}}))
    hooks = json.loads(HOOKS.edited(settings, COMMAND))["hooks"]
    assert hooks["Stop"] == [hooks["PostToolUse"][0], THEIRS] and "Gone" not in hooks


anything = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["hooks", "command", "//"]), inner),
    max_leaves=8,
)


@given(anything, st.dictionaries(st.sampled_from(["Stop", "Other"]), st.lists(anything, min_size=1), min_size=1))
def test_taking_our_hooks_out_restores_any_settings(tmp_path_factory, other, hooks):
    file = tmp_path_factory.getbasetemp() / "any-settings.json"
    file.write_text(json.dumps({"other": other, "hooks": hooks}))
    file.write_bytes(HOOKS.edited(file, COMMAND).encode())
    assert HOOKS.installed(file) == COMMAND and HOOKS.edited(file, COMMAND) is None
    assert json.loads(HOOKS.edited(file, None)) == {"other": other, "hooks": hooks}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"a": 1,\n"b"}', "line 3"),
        (b'{"a": 1} // mine', "comments"),
        (b'{"a": 1, "a": 2}', "a key twice"),
        (b'{"a": 0.12345678901234567890123}', "overlong number"),
        (b'{"a": 1e999}', "overlong number"),
        (b"[]", "JSON object"),
        (b'{"hooks": []}', "JSON object"),
        (b'{"hooks": {"BeforeTool": 1}}', "not a list"),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_would_lose_something_is_refused(settings, content, cause):
    settings.write_bytes(content)
    with pytest.raises(UserError, match=cause):
        named("gemini").hooks.edited(settings, COMMAND)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["vim"], "choose one of claude-code"),
        (["claude", "--to", "kafka://127.0.0.1:1"], "--to http://HOST:PORT"),
        (["claude", "--to", "https://monitor.invalid"], "Set STALLWATCH_TOKEN"),
        (["claude", "--tag", "team"], "KEY=VALUE"),
        (["claude"], "line 1"),
    ],
)
def test_a_refusal_is_one_sentence_and_changes_nothing(cli, settings, arguments, cause):
    settings.write_text("{oops")
    assert cause in only_sentence(cli("connect", *arguments, STALLWATCH_TOKEN=None))
    assert settings.read_text() == "{oops" and not connection_file(cli).exists()


def test_a_users_plugin_of_the_same_name_is_left_alone(tmp_path):
    (plugin := tmp_path / "stallwatch.js").write_text("// mine")
    assert named("opencode").hooks.edited(plugin, None) is None
    with pytest.raises(UserError, match="rename it"):
        named("opencode").hooks.edited(plugin, COMMAND)


def test_a_hook_blocks_nothing_once_we_are_uninstalled():
    run = subprocess.run(shell_line(COMMAND), shell=True, capture_output=True, check=False)
    assert (run.returncode, run.stdout, run.stderr) == (0, b"", b"")


def test_connected_before_the_monitors_first_start_a_session_arrives_labelled(cli, start):
    cli.variables["STALLWATCH_TOKEN"] = None
    cli.variables["STALLWATCH_DATA"] = str(data := cli.home / "it's my data")
    cli.ok("connect", "gemini")
    token = (data / "token").read_text().strip()
    watch = start("watch")
    watch.http.headers["Authorization"] = f"Bearer {token}"
    cli.ok("connect", "gemini", "--to", watch.url, "--session-config", "v2", "--task", "t1", "--tag", "team=a")
    assert fixes(cli("doctor", GEMINI_CLI_TRUST_WORKSPACE="true")) == ""
    assert watch.http.get("/v1/sessions").json()["sessions"] == []
    hooks = json.loads((cli.home / ".gemini/settings.json").read_text())["hooks"]
    command = hooks["BeforeAgent"][0]["hooks"][0]["command"]
    payload = {"hook_event_name": "BeforeAgent", "session_id": "s", "cwd": "/app", "prompt": "Fix it."}
    subprocess.run(command, shell=True, input=json.dumps(payload).encode(), env={}, check=True)
    record = eventually(lambda: watch.record("s"))
    assert (record["config"], record["task"], record["tags"]["team"]) == ("v2", "t1", "a")


def test_doctor_names_each_fault_and_its_remedy(cli, settings, monitor):
    assert "No harness is connected" in only_sentence(cli("doctor"))
    cli.ok("connect", "claude", "--to", monitor.url, "--tag", "team=a")
    assert "start `stallwatch watch`" in fixes(cli("doctor"))
    monitor.up().answer = lambda arrival: http(401)
    good = json.loads(settings.read_text())
    settings.write_text(json.dumps({"hooks": {"Stop": good["hooks"]["Stop"]}, "disableAllHooks": True}))
    found = fixes(cli("doctor"))
    for fault in ("refuses the token", "incomplete", "disableAllHooks", "`stallwatch connect claude-code`"):
        assert fault in found
    settings.write_text(json.dumps(good).replace(" -I -S", "-gone -I -S"))
    assert "which is gone" in fixes(cli("doctor"))
    connection_file(cli).unlink()
    assert "missing or damaged" in fixes(cli("doctor"))


@pytest.mark.parametrize(("status", "fault"), [(200, ""), (404, "budgets never fire")])
def test_doctor_finds_out_whether_a_remote_monitor_takes_the_logs(cli, monitor, status, fault):
    cli.ok("connect", "opencode", "--to", "http://monitor.invalid", http_proxy=monitor.up().url)
    monitor.answer = lambda arrival: http(status if arrival.path.endswith("/v1/log-lines") else 200)
    found = fixes(cli("doctor", http_proxy=monitor.url))
    assert fault in found and bool(found) == bool(fault)
    routes = ("ping", "ping", "log-lines")
    assert [arrival.path for arrival in monitor.arrivals] == [f"http://monitor.invalid/v1/{name}" for name in routes]


@pytest.mark.parametrize("status", ["trusted", "modified"])
def test_doctor_asks_codex_about_trust(cli, monitor, status):
    hooks = [
        {"command": FORWARDER, "enabled": True, "trustStatus": status},
        {"command": "theirs", "enabled": True, "trustStatus": "untrusted"},
    ]
    answer = json.dumps({"id": 2, "result": {"data": [{"hooks": hooks}]}})
    (codex := cli.home / "codex").write_text(
        f"#!{sys.executable}\nwhile 'hooks/list' not in input(): pass\nprint({answer!r}, flush=True)\ninput()"
    )
    codex.chmod(0o700)
    cli.ok("connect", "codex", "--to", monitor.up().url)
    found = fixes(cli("doctor", PATH=f"{cli.home}:{os.defpath}"))
    assert found == "" if status == "trusted" else "as modified" in found


def test_connecting_again_keeps_what_is_not_given_and_says_so(cli, monitor):
    given = ["--to", monitor.up().url, "--task", "t1", "--session-config", "v2", "--tag", "team=a", "--tag", "ci=no"]
    cli.ok("connect", "claude", *given, STALLWATCH_REDACTION_KEY="shared")
    first = connection_file(cli).read_text()
    cli.variables["STALLWATCH_TOKEN"] = None
    said = cli("connect", "claude").stderr
    assert connection_file(cli).read_text() == first
    for fact in (monitor.url, "given before", "config v2, task t1, tag team=a, tag ci=no", "session is watched"):
        assert fact in said
    cli.ok("connect", "claude", "--tag", "ci=", "--tag", "os=linux", "--task", "t2")
    labels = {"config": "v2", "task": "t2", "tags": {"team": "a", "os": "linux"}}
    assert json.loads(connection_file(cli).read_text()) == json.loads(first) | {"labels": labels}


def test_each_part_of_a_connection_can_be_cleared(cli, monitor, closed_port):
    cli.ok("connect", "claude", "--to", monitor.url, "--task", "t1", "--session-config", "v2", "--tag", "team=a")
    cli.variables["STALLWATCH_TOKEN"] = None

    def without(*options):
        cli.ok("connect", "claude", *options)
        return json.loads(connection_file(cli).read_text())

    assert without("--clear", "task")["labels"] == {"config": "v2", "tags": {"team": "a"}}
    assert without("--clear", "tags", "--clear", "session-config", "--tag", "a=b")["labels"] == {"tags": {"a": "b"}}
    token = without("--clear", "token")["token"]
    token_file = cli.home / ".local/share/stallwatch/token"
    assert token == agent_token(token_file.read_text().strip())
    token_file.write_text("rotated")
    assert without()["token"] == agent_token("rotated")
    assert without("--clear", "to")["url"] == closed_port.url


def test_a_token_is_not_carried_over_to_another_monitor(cli, monitor):
    cli.ok("connect", "claude", "--to", monitor.url)
    run = cli("connect", "claude", "--to", "http://monitor.invalid", STALLWATCH_TOKEN=None)
    assert "Set STALLWATCH_TOKEN" in only_sentence(run)


@pytest.mark.parametrize(
    ("answer", "status", "sentence"),
    [
        (http(401), 2, "refuses the token. Set STALLWATCH_TOKEN"),
        (http(401, b'{"detail": "The token is suspended."}'), 2, "The token is suspended."),
        (http(200, b"<html>"), 2, "not as a stallwatch monitor"),
        (http(503), 0, "wait in the spool"),
        ([], 0, "wait in the spool"),
        (http(200, b'{"faults": ["The journal is unavailable."]}'), 0, "The journal is unavailable."),
    ],
)
def test_connect_promises_nothing_that_the_monitor_does_not(cli, monitor, answer, status, sentence):
    monitor.up().answer = lambda arrival: answer
    run = cli("connect", "claude", "--to", monitor.url)
    assert run.returncode == status
    assert sentence in run.stderr and "is watched" not in run.stderr
    assert sentence.replace("wait in the spool", monitor.url) in fixes(cli("doctor"))


def test_codexs_archive_is_followed_too(cli):
    cli.ok("connect", "codex")
    logs = Connections(cli.home / ".local/share/stallwatch").logs()
    assert logs == [cli.home / ".codex/sessions", cli.home / ".codex/archived_sessions"]


def test_a_monitor_that_cannot_notify_on_the_desktop_says_so_and_doctor_hears_it(cli, start, tmp_path):
    watch = start("watch", "--notify", "desktop", PATH=tmp_path)
    assert "notify-send is not" in watch.output()
    cli.ok("connect", "claude", "--to", watch.url)
    assert "notify-send is not" in fixes(cli("doctor"))
    (tmp_path / "notify-send").touch(0o700)
    assert fixes(cli("doctor")) == ""


def test_doctor_and_connect_see_that_gemini_cli_does_not_trust_the_folder(cli, monitor):
    said = cli("connect", "gemini", "--to", monitor.up().url).stderr
    assert "not trusted" in said and "is watched" not in said
    assert "not trusted" in fixes(cli("doctor"))
    rules = {str(cli.home): "TRUST_FOLDER", "/srv/theirs": "DO_NOT_TRUST"}
    (cli.home / ".gemini/trustedFolders.json").write_text(json.dumps(rules))
    run = cli("doctor")
    assert fixes(run) == "" and "/srv/theirs" in run.stdout


RULES = "home/trustedFolders.json"
TRUSTED = {RULES: {"TOP": "TRUST_FOLDER"}}
OFF = {"hooksConfig": {"enabled": False}}
ON = {"hooksConfig": {"enabled": True}}
NO_HOOKS = {"disableAllHooks": True}


@pytest.mark.parametrize(
    ("harness", "files", "variables", "cause"),
    [
        ("gemini", {RULES: {"TOP/other": "TRUST_PARENT"}}, {}, None),
        ("gemini", {RULES: {"TOP/ap": "TRUST_FOLDER"}}, {}, "not trusted"),
        ("gemini", {RULES: {"TOP/app": "DO_NOT_TRUST", "TOP": "TRUST_FOLDER"}}, {}, "not trusted"),
        ("gemini", {RULES: {"TOP": "DO_NOT_TRUST", "TOP/app": "TRUST_FOLDER"}}, {}, None),
        ("gemini", {"home/settings.json": {"security": {"folderTrust": {"enabled": False}}}}, {}, None),
        ("gemini", {"app/.gemini/settings.json": {"security": {"folderTrust": {"enabled": False}}}}, {}, "not trusted"),
        ("gemini", TRUSTED, {"GEMINI_RESTRICTED_MODE": "true"}, "unset GEMINI_RESTRICTED_MODE"),
        ("gemini", TRUSTED | {"app/.gemini/settings.json": OFF}, {}, "app/.gemini/settings.json"),
        ("gemini", TRUSTED | {"etc/settings.json": OFF}, {}, "etc/settings.json"),
        ("gemini", TRUSTED | {"home/settings.json": OFF, "etc/settings.json": ON}, {}, None),
        ("gemini", TRUSTED | {"etc/system-defaults.json": {"hooksConfig": {"disabled": COMMAND}}}, {}, "disabled"),
        ("claude", {"app/.claude/settings.json": NO_HOOKS}, {}, "app/.claude/settings.json"),
        ("claude", {"app/.claude/settings.local.json": NO_HOOKS}, {}, "settings.local.json"),
        ("claude", {"home/settings.json": NO_HOOKS, "app/.claude/settings.json": {"disableAllHooks": False}}, {}, None),
        ("claude", {"etc/managed-settings.json": {"allowManagedHooksOnly": True}}, {}, "your administrator"),
        ("claude", {"etc/managed-settings.d/1.json": {"strictPluginOnlyCustomization": ["hooks"]}}, {}, "1.json"),
        ("claude", {"app/.claude/settings.json": {"allowManagedHooksOnly": True}}, {}, None),
        ("claude", {"app/.claude/settings.json": []}, {"CLAUDE_CODE_SIMPLE": "1"}, "CLAUDE_CODE_SIMPLE"),
        ("qoder", {"app/.qoder/settings.json": NO_HOOKS}, {}, "disableAllHooks"),
        ("opencode", {}, {"OPENCODE_PURE": "true"}, "OPENCODE_PURE"),
    ],
)
def test_what_switches_hooks_off(tmp_path, monkeypatch, harness, files, variables, cause):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(claude_code, "MANAGED_FOLDER", tmp_path / "etc")
    monkeypatch.setattr(gemini_cli, "SYSTEM_FOLDER", tmp_path / "etc")
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content).replace("TOP", str(tmp_path)))
    causes = list(named(harness).switched_off(tmp_path / "home/settings.json", tmp_path / "app"))
    assert [cause in sentence for sentence in causes] == [True] if cause else causes == []
