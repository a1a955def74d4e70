"""`stallwatch brief`, as a person runs it."""

import json
import os

from tests.support.product import NO_JOBS
from tests.support.receiver import Receiver
from tests.support.transcript import Transcript

SECRET = "ghp_" + "Qz7x" * 9
ONLY_DIGEST = NO_JOBS | {"STALLWATCH_SCHEDULE__DIGEST": "86400"}
HOSTILE = "<script>[red]\x1b[2J"


def logs(folder):
    for name in ("one", "two"):
        log = Transcript(name).user(f"Deploy {HOSTILE} with {SECRET} to {name}")
        log.run("./deploy", f"fatal: the key {SECRET} of {HOSTILE} is refused", exit_code=1)
        log.say(f"It refuses {SECRET}.", stop_reason="end_turn").write(folder / f"{name}.jsonl")
    return folder


def test_logs_give_a_brief_in_each_form_with_no_secret_and_no_markup(inline, tmp_path):
    folder = logs(tmp_path / "logs")
    printed = inline("brief", folder, "--html", page := tmp_path / "brief.html").stdout
    brief = inline.json("brief", folder)
    assert [(entry["sessions"], entry["examples"][0]["step"]) for entry in brief["recurring"]] == [(2, 1)]
    assert "deploy: fatal: the key [secret] of <script>[red] is refused" in printed
    assert "&lt;script&gt;" in page.read_text() and "<script" not in page.read_text()
    for text in (printed, page.read_text(), json.dumps(brief, ensure_ascii=False)):
        assert SECRET not in text and "\x1b" not in text
    assert inline.json("brief", folder, "--since", "1d")["sessions"] == []
    assert "is no time" in inline("brief", folder, "--since", "lately", status=2).stderr
    assert "Nothing is stored yet" in inline("brief", status=2).stderr
    scanned = inline("scan", folder).stdout
    assert "Deploy <script>" in scanned and "`stallwatch brief " in scanned.split("\n\n")[-1]


def test_files_from_long_before_the_period_are_not_read(inline, tmp_path):
    old = logs(tmp_path / "logs") / "one.jsonl"
    old.write_bytes(old.read_bytes() + b"damaged\n{}\n")
    os.utime(old, (0, 0))
    inline("brief", old.parent, status=2)
    assert inline.json("brief", old, "--since", "7d")["sessions"] == []


def test_the_store_gives_the_same_brief_and_the_scheduler_sends_it(cli, start, tmp_path):
    folder = logs(tmp_path / "logs")
    watch = start("watch")
    watch.post(cli.lines("convert", folder))
    [stored], [read] = cli.lines("brief", "--json"), cli.lines("brief", folder, "--json")
    assert (stored["recurring"], stored["waste"]) == (read["recurring"], read["waste"])
    listed = cli.ok("sessions")
    assert "Deploy <script>" in listed and "`stallwatch brief`" in listed.splitlines()[-1]
    page = watch.http.get("/brief").text
    assert "/sessions/two?step=1#step-1" in page and "&lt;script&gt;" in page
    with Receiver().up() as receiver:
        cli.ok("scheduler", "--once", "--notify", receiver.url, **ONLY_DIGEST)
        [text] = receiver.bodies("text")
    assert "the key [secret] of" in text and SECRET not in text + page + listed
