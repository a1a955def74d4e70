import gzip
import json

import pytest

from tests.servers import free_port
from tests.support.product import only_sentence
from tests.support.transcript import Transcript, healthy, stuck

SECRET = "ghp_" + "A1b2C3d4" * 5


@pytest.fixture
def log(tmp_path):
    return stuck().write(tmp_path / "logs/stuck.jsonl")


def test_scan_prints_the_whole_record_and_stores_nothing(cli, log):
    [record] = cli.lines("scan", "--json", log)
    assert set(record) >= {
        *("v", "session", "parent", "source", "state", "started", "updated", "harness", "model", "config", "tags"),
        *("task", "outcome", "steps", "tokens", "cost_usd", "alerts", "findings", "defects", "dimensions", "control"),
        *("pb", "fragile", "calibration", "failure_risk"),
    }
    assert (record["source"], record["started"], len(record["defects"])) == (str(log), "2026-01-05T09:00:00Z", 11)
    assert set(record["alerts"][0]) >= {"id", "kind", "step", "resolved_step", "risk", "related", "why"}
    assert list(cli.home.iterdir()) == []


def test_scan_tells_a_person_which_session_and_why(cli, log):
    healthy().write(log.parent / "deeper/healthy.jsonl")
    report = cli.ok("scan", log.parent)
    assert "stuck at step 7: Ran `pytest -q` 4 times" in report
    assert "1 of 2 sessions raised an alert." in report


def test_gzip_standard_input_and_converted_events_give_the_same_record(cli, log, tmp_path):
    (packed := tmp_path / "packed.gz").write_bytes(gzip.compress(log.read_bytes()))
    (events := tmp_path / "events").write_text(cli.ok("convert", log))
    records = cli.lines("scan", "--json", log, packed, events, "-", input=log.read_text())
    assert [record.pop("source").split(" #")[0] for record in records] == [
        str(log),
        str(packed),
        str(log),
        "standard input",
    ]
    assert records == [records[0]] * 4


def test_convert_is_repeatable_and_prints_no_secret(cli, tmp_path):
    log = Transcript().run(f"gh auth {SECRET}", f"logged in with {SECRET}").write(tmp_path / "log")
    assert cli.ok("convert", log) == cli.ok("convert", log)
    assert SECRET not in cli.ok("convert", log)


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        (None, "bad.jsonl: no such file or directory."),
        (b"", "bad.jsonl: the file is empty."),
        (b'{"type": "later", "sessionId": "z"}\n', "bad.jsonl: "),
        (b"Dear diary\n", "bad.jsonl: not a log in a known format"),
        (gzip.compress(healthy().bytes())[:12], "bad.jsonl: the gzip data is damaged."),
        (b'{"type": \n' + healthy().bytes(), "bad.jsonl, line 1: not valid JSON (Expecting value at column 10)."),
    ],
    ids=["missing", "empty", "no session", "unknown", "gzip", "damaged line"],
)
@pytest.mark.parametrize("command", [["scan", "--json"], ["convert"]], ids=["scan", "convert"])
def test_a_bad_file_gets_one_sentence_and_the_others_are_read(cli, log, tmp_path, command, content, sentence):
    if content is not None:
        (tmp_path / "bad.jsonl").write_bytes(content)
    run = cli(*command, tmp_path / "bad.jsonl", log)
    assert sentence in only_sentence(run)
    assert json.loads(run.stdout.splitlines()[-1])["session"] == "stuck-1"


def test_other_files_in_a_folder_are_counted_but_a_folder_without_logs_is_an_error(cli, log):
    (log.parent / "notes.txt").write_text("hello")
    run = cli("scan", log.parent)
    assert (run.returncode, "passed over 1 of 2 files" in run.stderr) == (0, True)
    log.unlink()
    assert "holds no log" in only_sentence(cli("scan", log.parent))


def test_a_log_s_text_is_neither_markup_nor_a_terminal_code(cli, tmp_path):
    log = Transcript("[bold]\x1b]0;title\x07")
    for _ in range(4):
        log.run("echo [red]x[/blue] \x1b[2J", "error \x1b[31m\u202e", exit_code=1)
    report = cli.ok("scan", log.write(tmp_path / "log"))
    assert "[red]x[/blue]" in report
    assert report.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "saved",
    [
        "path,config,task,outcome\nlogs/stuck.jsonl,v2,t-1,fail\n",
        "\ufeffRuns;;\r\nOutcome;Path ;Task;Config\r\n;;;\r\nFAIL;logs\\stuck.jsonl; t-1;v2\r\n",
    ],
    ids=["clean", "spreadsheet"],
)
def test_a_manifest_adds_what_the_log_lacks(cli, log, tmp_path, saved):
    (tmp_path / "runs.csv").write_text(saved)
    [record] = cli.lines("scan", "--json", log, "--manifest", tmp_path / "runs.csv")
    assert (record["config"], record["task"], record["outcome"], record["state"]) == ("v2", "t-1", "fail", "ended")


def test_a_manifest_s_scenario_becomes_a_tag(cli, log, tmp_path):
    (tmp_path / "runs.csv").write_text("path,scenario\nlogs/stuck.jsonl,web\xa0shop\n")
    [record] = cli.lines("scan", "--json", log, "--manifest", tmp_path / "runs.csv")
    assert record["tags"] == {"project": "shop", "scenario": "web shop"}


@pytest.mark.parametrize(
    ("saved", "sentence"),
    [
        ("path,config\na,model,v2\n", "line 2: more cells than the header has"),
        ("file,task\n", "no column is named `path`"),
        ("path,outcome\na,1\n", "line 2: the outcome is '1'"),
        ('path,task\na,"x\nb,y\n', "a quote that is not closed"),
    ],
)
def test_a_bad_manifest_is_explained(cli, log, tmp_path, saved, sentence):
    (tmp_path / "runs.csv").write_text(saved)
    assert sentence in only_sentence(cli("scan", log, "--manifest", tmp_path / "runs.csv"))


def test_a_flag_beats_a_variable_which_beats_the_file(cli, tmp_path):
    (config := tmp_path / "settings.toml").write_text('data = "from-file"')
    assert "from-file" in only_sentence(cli("sessions", "--config", config))
    assert "variable" in only_sentence(cli("sessions", "--config", config, STALLWATCH_DATA="variable"))
    assert "flag" in only_sentence(cli("sessions", "--config", config, "--data", "flag", STALLWATCH_DATA="variable"))


def test_a_bad_setting_is_named_with_the_place_that_it_came_from(cli, tmp_path):
    (config := tmp_path / "settings.toml").write_text("prot = 1")
    assert "settings.toml: there is no setting `prot`" in only_sentence(cli("watch", "--config", config))
    assert "STALLWATCH_PORT: `port` is wrong" in only_sentence(cli("watch", STALLWATCH_PORT="many"))
    assert "--idle: `idle` is wrong" in only_sentence(cli("watch", "--idle", "0"))
    assert "less than `idle`" in only_sentence(cli("watch", STALLWATCH_SILENCE="3600"))
    assert "nowhere.toml: no such file" in only_sentence(cli("watch", "--config", "nowhere.toml"))


def test_servers_that_are_not_there_get_one_sentence_each(cli, log):
    nowhere = f"127.0.0.1:{free_port()}"
    database = f"postgresql://me:swordfish@{nowhere}/db"
    unreachable = f"stallwatch: Kafka at {nowhere} cannot be reached."
    assert only_sentence(cli("send", log, "--to", f"kafka://{nowhere}")) == unreachable
    for role in ("gateway", "worker"):
        assert only_sentence(cli(role, "--kafka", nowhere, "--database", database, "--port", 0)) == unreachable
    assert "nothing listens there" in only_sentence(cli("send", log, "--to", f"http://{nowhere}"))
    assert "--to http://HOST:PORT" in only_sentence(cli("send", log, "--to", nowhere))
    sentence = only_sentence(cli("sessions", "--database", database))
    assert "Connection refused" in sentence
    assert "swordfish" not in sentence


def test_linked_folders_are_read_once_and_a_manifest_s_typo_gets_a_warning(cli, log, tmp_path):
    (tmp_path / "all").mkdir()
    (tmp_path / "all/linked").symlink_to(log.parent)
    (log.parent / "back").symlink_to(tmp_path / "all")
    (tmp_path / "runs.csv").write_text("path,task\nlogs/stuck.jsonl,t\nlogs/stukc.jsonl,u\n")
    run = cli("scan", "--json", tmp_path / "all", "--manifest", tmp_path / "runs.csv")
    assert (run.returncode, json.loads(run.stdout)["task"]) == (0, "t")
    assert "1 of its paths name no file" in run.stderr
