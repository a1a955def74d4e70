import os
import stat
import subprocess
import sys

import pytest

from stallwatch.monitor.errors import UserError
from stallwatch.streams.private_files import write_private
from tests.support.transcript import stuck


def mode(file):
    return stat.S_IMODE(file.stat().st_mode)


@pytest.fixture
def shared(tmp_path):
    """A file that everybody can read."""
    file = tmp_path / "shared"
    file.write_text("Earlier, and longer.\n")
    file.chmod(0o644)
    return file


def test_a_report_is_private_whether_it_is_new_or_replaces_a_file(inline, tmp_path, shared):
    log = stuck().write(tmp_path / "stuck.jsonl")
    for file in (tmp_path / "new.html", shared):
        inline("report", log, "--out", file)
        assert mode(file) == 0o600
        assert file.read_text().lower().startswith("<!doctype")


def test_a_link_is_followed_and_stays(tmp_path, shared):
    (tmp_path / "link").symlink_to(shared)
    write_private(tmp_path / "link", "new")
    assert (shared.read_text(), mode(shared)) == ("new", 0o600)


def test_the_summary_of_a_github_step_is_added_to_and_keeps_its_mode(shared, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(shared))
    write_private(shared, "new")
    assert (shared.read_text(), mode(shared)) == ("Earlier, and longer.\nnew", 0o644)


def test_standard_output_is_left_as_the_caller_set_it_up(shared):
    script = "from stallwatch.streams.private_files import write_private; write_private('/dev/stdout', 'new')"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"new"
    with shared.open("a") as output:
        subprocess.run([sys.executable, "-c", script], stdout=output, check=True)
    assert (shared.read_text(), mode(shared)) == ("Earlier, and longer.\nnew", 0o644)


def test_another_users_open_file_gets_no_text(shared, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "fchmod", refuse)
    monkeypatch.setattr(os, "geteuid", lambda: shared.stat().st_uid + 1)
    with pytest.raises(UserError, match="another user's"):
        write_private(shared, "new")
    assert shared.read_text() == "Earlier, and longer.\n"
