"""Snapshots of a workspace, as hooks and the SDK take them."""

import json
import os
import stat
import time
from pathlib import Path

import pytest

from stallwatch.client import snapshots
from stallwatch.client.sdk import Session
from stallwatch.client.snapshots import store as limits
from stallwatch.client.snapshots import taking
from stallwatch.client.snapshots.store import SnapshotStore
from tests.client.test_hook import Forwarder
from tests.support.product import eventually
from tests.support.sandbox import write_files
from tests.support.working import everything_in, git, repository


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


@pytest.fixture
def store(tmp_path):
    return SnapshotStore(tmp_path / "data" / "snapshots")


def taken(store, folder, session="s", began=None):
    taking.take(store, session, str(folder), "start", began or time.time())
    return json.loads(Path(store.files(session)[-1]).read_text())


def contents(store):
    return b"".join(path.read_bytes() for path in Path(store.folder).rglob("*") if path.is_file())


def test_it_holds_what_differs_from_the_commit_and_nothing_ignored_and_writes_nothing_there(shop, store):
    write_files(
        shop, {".gitattributes": "*.sh filter=spy\n", "a/new file": "new", "debug.log": "IGNORED", "own": "EXCLUDED"}
    )
    write_files(shop, {"rate.sh": "RATE=3\n", ".git/info/exclude": "own\n", "staged": "staged"})
    git(shop, "add", "staged")
    git(shop, "config", "filter.spy.clean", "tee .git/filtered")
    (shop / "price.sh").unlink()
    (shop / "link").symlink_to("debug.log")
    os.utime(shop / "check.sh", (1, 1))  # which `git status` would note in the index
    untouched = everything_in(shop)

    snapshot = taken(store, shop / "a")

    assert everything_in(shop) == untouched
    assert sorted(snapshot["files"]) == [".gitattributes", "a/new file", "link", "price.sh", "rate.sh", "staged"]
    assert (snapshot["files"]["price.sh"], snapshot["meanwhile"], snapshot["top"]) == (None, [], str(shop))
    [own] = snapshot["repositories"]
    assert (own["commit"], own["staged"]) == (git(shop, "rev-parse", "HEAD").strip(), ["staged"])
    assert b"RATE=3" in contents(store) and b"IGNORED" not in contents(store) and b"EXCLUDED" not in contents(store)
    for path in (Path(store.folder), *Path(store.folder).rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


def test_a_home_that_is_a_repository_is_not_copied_for_a_folder_in_it(store, tmp_path, monkeypatch):
    home = write_files(repository(tmp_path / "home"), {".ssh/key": "PRIVATE", "notes/plan.md": "plan"})
    monkeypatch.setenv("HOME", str(home))
    assert list(taken(store, home / "notes")["files"]) == ["plan.md"]
    assert b"PRIVATE" not in contents(store)


def test_what_changes_while_it_is_taken_is_noted(shop, store):
    eventually(lambda: time.time() - (shop / ".git").stat().st_ctime > 0.05)
    began = time.time() - 0.02
    write_files(shop, {"rate.sh": "RATE=2\n"})  # as when an edit puts a file back
    (shop / "price.sh").unlink()
    assert set(taken(store, shop, began=began)["meanwhile"]) == {"./", "rate.sh", "price.sh"}


def test_a_plain_folder_is_taken_with_the_repositories_in_it_but_a_home_is_not(shop, store, tmp_path, monkeypatch):
    write_files(tmp_path, {"notes.txt": "notes", ".gitignore": "*.key\n", "id.key": "IGNORED", "data/token": "OURS"})
    snapshot = taken(store, tmp_path)
    assert sorted(snapshot["files"]) == [".gitignore", "notes.txt"]
    assert [one["place"] for one in snapshot["repositories"]] == ["", "shop/"]
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "home" in taken(store, tmp_path, "at home")["fault"]


def test_size_and_age_are_bounded(shop, store, monkeypatch):
    monkeypatch.setattr(taking, "MAX_FILE_BYTES", 5000)
    monkeypatch.setattr(limits, "MAX_SESSION_BYTES", 6000)
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    write_files(shop, {"large": "l" * 5001, "first": "f" * 3000, "second": "s" * 3001})
    assert taken(store, shop, "old")["left_out"] == ["second", "large"]
    os.utime(store.path("old"), (0, time.time() - limits.MAX_AGE - 1))
    for session in ("a", "b", "c"):
        taken(store, shop, session)
    assert [bool(store.files(session)) for session in ("old", "a", "b", "c")] == [False, False, True, True]
    monkeypatch.setattr(taking, "MAX_FILES", 2)
    assert "changed files" in taken(store, shop, "many")["fault"]


@pytest.mark.parametrize(
    ("url", "asked", "are_wanted"),
    [
        ("http://127.0.0.1:7447", "", True),
        ("http://localhost:7447", "0", False),
        ("https://monitor.example.org", "", False),
        ("https://monitor.example.org", "1", True),
    ],
)
def test_by_default_only_a_local_monitors_sessions_have_them(url, asked, are_wanted):
    assert snapshots.are_wanted(url, {snapshots.VARIABLE: asked}) is are_wanted


def test_a_hook_does_not_wait_for_its_snapshot_and_sends_nothing_of_it(shop, store, monitor, tmp_path):
    write_files(shop, {"draft.txt": "UNCOMMITTED"})
    gate = tmp_path / "gate"
    waiting_git = f'#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.05; done\nPATH={os.defpath} exec git "$@"\n'
    write_files(tmp_path, {"bin/git": waiting_git, "data/token": ""})
    (tmp_path / "bin/git").chmod(0o755)
    forwarder = Forwarder(tmp_path / "data", monitor.url)
    try:
        for hook in ("UserPromptSubmit", "Stop"):
            payload = {"hook_event_name": hook, "session_id": "s", "cwd": str(shop), "prompt": "Go."}
            forwarder(payload, PATH=f"{tmp_path}/bin:{os.defpath}")
        assert store.files("s") == []
    finally:
        gate.touch()
    eventually(lambda: len(store.files("s")) == 2)
    assert [json.loads(Path(file).read_text())["moment"] for file in store.files("s")] == ["start", "end"]
    assert b"UNCOMMITTED" in contents(store) and "draft" not in str([arrival.body for arrival in monitor.arrivals])


def test_the_sdk_takes_one_at_the_start_and_at_each_later_prompt(shop, store, monitor, tmp_path, monkeypatch):
    monkeypatch.setenv("STALLWATCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv(snapshots.VARIABLE, "1")
    with Session("s", to=monitor.url, token="t", cwd=shop) as session:
        for prompt in ("First.", "Second."):
            session.message("user", prompt)
    assert len(store.files("s")) == 2
