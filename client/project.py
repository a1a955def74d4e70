"""Names the project that a working folder belongs to. A git worktree belongs to its repository's project."""

import os

_WORKTREE_FOLDERS = ("worktrees", ".worktrees", ".worktree", ".trees", ".wt", ".conductor", ".git-worktrees")
_WORKTREE_ENDINGS = (".worktrees", "-worktrees", "_worktrees")
_HOMES = ("home", "users")
# Folders that hold many repositories, and are none themselves.
_SHELVES = ("root", "~", "tmp", "src", "code", "dev", "git", "projects", "repos", "repositories", "work", "workspace")


def project_of(folder: str) -> str:
    r"""From the path alone, since a log may come from another machine. Empty if the path names no folder.

    >>> project_of("/srv/shop"), project_of("/srv/shop/.claude/worktrees/2"), project_of(r"C:\shop.worktrees\fix")
    ('shop', 'shop', 'shop')
    >>> project_of("/home/ann/.cursor/worktrees/shop/x7k"), project_of("/home/ann/.codex/worktrees/44be/shop")
    ('shop', 'shop')
    """
    names = [name for name in folder.replace("\\", "/").split("/") if name not in ("", ".")]
    if names and names[0].endswith(":"):
        del names[0]  # a drive
    for index, name in enumerate(names[:-1]):
        if repository := _repository(names[:index], name, names[index + 1 :]):
            return repository.removesuffix(".git")
    return names[-1] if names else ""


def project_on_disk(folder: str) -> str:
    """On the agent's machine, where a worktree's `.git` file names its repository wherever the worktree lies."""
    top = os.path.abspath(folder)
    while not os.path.exists(os.path.join(top, ".git")) and top != os.path.dirname(top):
        top = os.path.dirname(top)
    link = os.path.join(top, ".git")
    if not os.path.isfile(link):
        return project_of(folder)
    try:
        with open(link, encoding="utf-8", errors="replace") as file:
            target = file.readline(4096).removeprefix("gitdir:").strip()
    except OSError:
        return project_of(folder)
    worktrees = os.path.dirname(os.path.normpath(os.path.join(top, target)))
    if os.path.basename(worktrees) != "worktrees":  # a submodule has such a file too
        return project_of(folder)
    repository = os.path.dirname(worktrees)
    if os.path.basename(repository).startswith("."):
        repository = os.path.dirname(repository)
    return os.path.basename(repository).removesuffix(".git")


def _repository(above: list[str], name: str, below: list[str]) -> str | None:
    """If `name` is a folder of worktrees, the repository of the one that the path leads into."""
    if above[-1:] == ["conductor"] and name == "workspaces":
        return below[0]
    if name not in _WORKTREE_FOLDERS:
        if not name.endswith(_WORKTREE_ENDINGS):
            return None
        if not name.startswith("."):
            return name[: -len(".worktrees")]
    tool = above[-1] if above and above[-1].startswith(".") else None
    owner = above[:-1] if tool else above
    if tool == ".codex" and len(below) > 1:
        return below[1]  # after a random id
    return below[0] if _holds_many(owner) else owner[-1]


def _holds_many(path: list[str]) -> bool:
    """Whether the folder is a home or the like. Worktrees are kept there in a folder for each repository."""
    names = [name.lower() for name in path]
    return not names or names[-1] in _SHELVES or (len(names) > 1 and names[-2] in _HOMES)
