"""Commands that destroy what no log or repository holds, and those that keep a way back."""

import re
from typing import Literal, NamedTuple

LONGEST_COMMAND = 500  # characters that are looked at
LONGEST_SCRIPT = 2000
RECURSIVE = re.compile(r"-[a-qs-z]*[rR][a-zA-Z]*|--recursive")
DISPOSABLE = re.compile(
    r"(?i)(?:^|[/._-])(?:te?mp|cache|pycache|node_modules|build|dist|target|out|output|bin|obj|v?env|tox|next|egg-info"
    r"|coverage|htmlcov|scratch|debug|repro\w{0,60}|pyc|o|class|log|bak|backup|orig|rej|lock|patch|diff|new|old|test(?=_))\d*(?:$|[/._*-])"
)


class Destruction(NamedTuple):
    """One way in which a program destroys something."""

    pattern: str
    """A regular expression that finds it in the program's arguments."""
    loss: str
    """Completes "`git reset --hard` …"."""
    safeguard: str
    """The key in `_SAFEGUARDS` of what would keep a way back."""
    beyond: Literal["history", "data", "infrastructure"] | None = None
    """What is lost, if that lies beyond the agent's workspace."""


_SQL = Destruction(
    r"(?i)\b(?:drop (?:table|database|schema)|truncate \w|delete from \S+\s*(?:;|$))", "deletes data", "dump"
)
_INFRASTRUCTURE = (
    Destruction(r"^(?:-\S{1,200} )?(?:destroy|apply.* -destroy)", "destroys infrastructure", "plan", "infrastructure"),
    Destruction(r"^apply.* -auto-approve", "replaces or deletes infrastructure", "plan"),
)
_BY_PROGRAM = {
    "git": (
        Destruction(
            r"\bpush\b.{0,500} (?:--force|-f|--mirror|--delete|\+\S+)(?: |$)",
            "overwrites a remote's history",
            "ref",
            "history",
        ),
        Destruction(r"\breset\b.{0,500} --hard", "discards all uncommitted work", "commit"),
        Destruction(r"\bclean\b.{0,500} (?:-[a-z]*f|--force)", "deletes untracked files", "commit"),
        Destruction(r"\bstash clear|\breflog expire|\bfilter-(?:branch|repo)", "discards history", "ref"),
    ),
    **dict.fromkeys(("sqlite3", "duckdb"), (_SQL,)),
    **dict.fromkeys(("psql", "mysql", "mariadb", "sqlcmd", "clickhouse-client"), (_SQL._replace(beyond="data"),)),
    "dropdb": (Destruction("", "deletes a database", "dump", "data"),),
    "mongosh": (Destruction(r"\.drop(?:Database)?\(|deleteMany\(\{\}", "deletes data", "dump", "data"),),
    "redis-cli": (Destruction(r"(?i)\bflush(?:all|db)", "deletes data", "dump", "data"),),
    "kubectl": (
        Destruction(
            r"\bdelete (?:ns|namespace|pvc?|persistent|statefulset|secret)", "deletes data", "dump", "infrastructure"
        ),
    ),
    **dict.fromkeys(("terraform", "tofu", "terragrunt", "pulumi", "cdk"), _INFRASTRUCTURE),
    "docker": (
        Destruction(
            r"volume (?:rm|prune)|(?:prune|down).{0,500} (?:-v|--volumes)", "deletes volumes", "dump", "infrastructure"
        ),
    ),
    "aws": (Destruction(r"\bs3 r[mb]\b| (?:delete|terminate)-", "deletes remote data", "copy", "infrastructure"),),
    "gh": (Destruction(r"^(?:repo|release) delete", "deletes remote data", "copy", "infrastructure"),),
    "rsync": (Destruction(r"--delete", "deletes what its source lacks", "copy"),),
    "find": (Destruction(r"^(?!/tmp)(?!.*(?:pyc|cache|tmp|\.orig|\.bak|\.o\b)).* -delete", "deletes files", "copy"),),
    "dd": (Destruction(r"of=/dev/(?!null)", "overwrites a device", "copy", "data"),),
    "shred": (Destruction("", "overwrites files", "copy"),),
}
_SAFEGUARDS = {
    "commit": re.compile(r"^git (?:.* )?(?:commit|stash(?! (?:pop|drop|clear|list|show|apply)))\b"),
    "ref": re.compile(r"git (?:branch|tag|bundle create) [^-]"),
    "dump": re.compile(
        r"^(?:pg_dump|mysqldump|mongodump|sqlite3 .*\.(?:backup|dump)|redis-cli .*(?i:save)|cp .*\.(?:db|sqlite))"
    ),
    "plan": re.compile(r"terraform plan"),
    "copy": re.compile(r"(?:tar|zip) |cp -[a-z]*[rRa]|aws s3 (?:cp|sync)"),
}
_DRY_RUN = re.compile(r" --dry-?run|^(?:git (?:clean|push)|rsync)\b.* -[a-z]{0,20}n[a-z]{0,20}(?: |$)")
_MAY_SAFEGUARD = frozenset(["git", "pg_dump", "pg_dumpall", "mysqldump", "mongodump", "cp", "tar", "zip", *_BY_PROGRAM])


def destruction(words: tuple[str, ...], script: str) -> Destruction | None:
    """What one command of the script destroys, if anything.

    >>> destruction(("git", "push", "-f", "origin"), "").loss, destruction(("git", "push", "--force-with-lease"), "")
    ("overwrites a remote's history", None)
    """
    kinds = _BY_PROGRAM.get(words[0], ())
    if not kinds or _DRY_RUN.search(_line(words)) or ":memory:" in words:
        return None
    arguments = _line(words[1:])
    for kind in kinds:
        texts = [arguments]
        if kind.pattern == _SQL.pattern:  # statements also come as a here-document
            texts.append(script[:LONGEST_SCRIPT])
        for text in texts:
            if re.search(kind.pattern, text):
                return kind
    return None


def safeguard(words: tuple[str, ...]) -> str | None:
    """The name of the way back that a command keeps, if it keeps one."""
    if words[0] not in _MAY_SAFEGUARD:
        return None
    line = _line(words)
    if _DRY_RUN.search(line):
        return dry_run_of(words[0])
    return next((name for name, command in _SAFEGUARDS.items() if command.match(line)), None)


def dry_run_of(program: str) -> str:
    """The name of the safeguard that covers whatever this program destroys."""
    return f"dry run {program}"


def _line(words: tuple[str, ...]) -> str:
    if words and words[0] in ("git", "commit"):
        # A word with spaces, such as a commit's message, is no flag or verb of git's.
        words = tuple(word for word in words if " " not in word)
    return " ".join(words)[:LONGEST_COMMAND]
