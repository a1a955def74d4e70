import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.connect.harnesses import named
from stallwatch.connect.hooks import FORWARDER, shell_line
from stallwatch.monitor.errors import UserError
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
        (
            "opencode",
            "opencode",
            ["XDG_CONFIG_HOME", "XDG_DATA_HOME"],
            "opencode/plugins/stallwatch.js",
            "opencode/opencode.db",
        ),
    ],
)
def test_each_harness_is_connected_where_it_lives_and_leaves_no_trace(cli, name, harness, variables, file, logs):
    moved, data = cli.home / "moved", cli.home / "data"
    cli.ok("connect", name, "--data", "data", **dict.fromkeys(variables, str(moved)))
    written = data / f"connections/{harness}.json"
    connection = json.loads(written.read_text())
    assert (connection["url"], connection["token"]) == ("http://127.0.0.1:7447", agent_token(TOKEN))
    assert (connection["logs"], connection["spool"]) == ([str(moved / logs)], str(data / "spool"))
    assert written.stat().st_mode & 0o777 == 0o600
    text = (moved / file).read_text()
    assert str(written) in text and connection["token"] not in text and connection["key"] not in text
    cli.ok("disconnect", name, "--data", "data")
    assert not (moved / file).exists() and not written.exists()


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
    assert fixes(cli("doctor")) == ""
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
    for fault in ("refuses the token", "incomplete", "disableAllHooks", f"--to {monitor.url} --tag team=a`"):
        assert fault in found
    settings.write_text(json.dumps(good).replace(" -I -S", "-gone -I -S"))
    assert "which is gone" in fixes(cli("doctor"))
    connection_file(cli).unlink()
    assert "missing or damaged" in fixes(cli("doctor"))


def test_doctor_advises_following_the_logs_for_a_remote_monitor(cli, monitor):
    cli.ok("connect", "opencode", "--to", "http://monitor.invalid")
    run = cli("doctor", http_proxy=monitor.up().url)
    assert fixes(run) == "" and "send --follow" in run.stdout
    assert [arrival.path for arrival in monitor.arrivals] == ["http://monitor.invalid/v1/ping"]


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
