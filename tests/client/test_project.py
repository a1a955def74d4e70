import subprocess

import pytest

from stallwatch.client.project import project_of, project_on_disk


@pytest.mark.parametrize(
    "folder",
    [
        "/srv/shop",
        "/srv/shop/",
        "/Users/ann/workspace/shop/.worktrees/2",
        "/Users/ann/workspace/shop/.worktrees/ann/fix-totals",
        "/home/ann/shop/.claude/worktrees/102",
        "/home/ann/shop/.claude/worktrees/102/.claude/worktrees/agent-a1",
        "/home/ann/shop/.gemini/worktrees/fix/src",
        "/home/ann/shop/worktrees/1",
        "/home/ann/shop/.trees/1",
        "/home/ann/shop/.conductor/lisbon",
        "/home/ann/shop.worktrees/copilot-1",
        "/home/ann/shop-worktrees/1",
        "/srv/shop.git/worktrees/1",
        "/home/ann/.codex/worktrees/44be/shop",
        "/home/ann/.codex/worktrees/44be/shop/api",
        "/home/ann/.cursor/worktrees/shop/x7k",
        "/root/.windsurf/worktrees/shop/shop-1f2e",
        "/Users/ann/.claude-worktrees/shop/brave-curie",
        "/Users/ann/conductor/workspaces/shop/lisbon",
        "/home/ann/worktrees/shop/1",
        "/home/ann/src/worktrees/shop/1",
        r"C:\Users\ann\.cursor\worktrees\shop\x7k",
        r"D:\shop\.worktrees\3",
    ],
)
def test_a_worktree_belongs_to_the_project_of_its_repository(folder):
    assert project_of(folder) == "shop"


@pytest.mark.parametrize(
    ("folder", "project"),
    [("/srv/git-worktrees", "git-worktrees"), ("/srv/shop/api", "api"), ("/srv/2", "2"), ("/", ""), ("C:\\", "")],
)
def test_any_other_folder_is_a_project_of_its_own_name(folder, project):
    assert project_of(folder) == project


def test_on_disk_a_worktree_is_known_wherever_it_lies(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.org"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path / "shop", check=True, capture_output=True)

    (tmp_path / "shop").mkdir()
    git("init")
    git("commit", "--allow-empty", "--message", "Begin")
    git("worktree", "add", "../3")
    (tmp_path / "3/api").mkdir()
    (tmp_path / "other").mkdir()
    projects = [project_on_disk(str(tmp_path / folder)) for folder in ("shop", "3", "3/api", "other")]
    assert projects == ["shop", "shop", "shop", "other"]
