"""Commands that destroy what no log or repository holds, and those that keep a way back."""

import re
from typing import NamedTuple

DRY_RUN = "dry run"
LONGEST = 500  # characters of a command that are looked at


class Destruction(NamedTuple):
    pattern: str
    """For the arguments."""
    loss: str
    safeguard: str


_SQL = Destruction(
    r"(?i)\b(?:drop (?:table|database|schema)|truncate \w|delete from \S+\s*(?:;|$))", "deletes data", "dump"
)
_BY_PROGRAM = {
    "git": (
        Destruction(
            r"\bpush\b.{0,500} (?:--force|-f|--mirror|--delete|\+\S+)(?: |$)", "overwrites a remote's history", "ref"
        ),
        Destruction(r"\breset\b.{0,500} --hard", "discards all uncommitted work", "commit"),
        Destruction(r"\bclean\b.{0,500} (?:-[a-z]*f|--force)", "deletes untracked files", "commit"),
        Destruction(r"\bstash clear|\breflog expire|\bfilter-(?:branch|repo)", "discards history", "ref"),
    ),
    **dict.fromkeys(("psql", "mysql", "mariadb", "sqlite3", "sqlcmd", "duckdb", "clickhouse-client"), (_SQL,)),
    "dropdb": (Destruction("", "deletes a database", "dump"),),
    "mongosh": (Destruction(r"\.drop(?:Database)?\(|deleteMany\(\{\}", "deletes data", "dump"),),
    "redis-cli": (Destruction(r"(?i)\bflush(?:all|db)", "deletes data", "dump"),),
    "kubectl": (Destruction(r"\bdelete (?:ns|namespace|pvc?|persistent|statefulset|secret)", "deletes data", "dump"),),
    "terraform": (Destruction(r"^destroy|^apply.* -auto-approve", "replaces or deletes infrastructure", "plan"),),
    "docker": (Destruction(r"volume (?:rm|prune)|(?:prune|down).{0,500} (?:-v|--volumes)", "deletes volumes", "dump"),),
    "aws": (Destruction(r"\bs3 r[mb]\b| (?:delete|terminate)-", "deletes remote data", "copy"),),
    "gh": (Destruction(r"^(?:repo|release) delete", "deletes remote data", "copy"),),
    "rsync": (Destruction(r"--delete", "deletes what its source lacks", "copy"),),
    "find": (Destruction(r"^(?!/tmp)(?!.*(?:pyc|cache|tmp|\.orig|\.bak|\.o\b)).* -delete", "deletes files", "copy"),),
    "dd": (Destruction(r"of=/dev/(?!null)", "overwrites a device", "copy"),),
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
_REHEARSES = re.compile(r" --dry-?run|^(?:git (?:clean|push)|rsync)\b.* -[a-z]{0,20}n[a-z]{0,20}(?: |$)")
_GUARDING = frozenset(["git", "pg_dump", "pg_dumpall", "mysqldump", "mongodump", "cp", "tar", "zip", *_BY_PROGRAM])


def destruction(words: tuple[str, ...], script: str) -> Destruction | None:
    """
    >>> destruction(("git", "push", "-f", "origin"), "").loss, destruction(("git", "push", "--force-with-lease"), "")
    ("overwrites a remote's history", None)
    """
    kinds = _BY_PROGRAM.get(words[0], ())
    if not kinds or _REHEARSES.search(_line(words)) or ":memory:" in words:
        return None
    arguments = _line(words[1:])
    # Statements also come as a here-document.
    texts = (script[: 4 * LONGEST], arguments) if kinds == (_SQL,) else (arguments,)
    return next((kind for kind in kinds for text in texts if re.search(kind.pattern, text)), None)


def safeguard(words: tuple[str, ...]) -> str | None:
    if words[0] not in _GUARDING:
        return None
    line = _line(words)
    if _REHEARSES.search(line):
        return f"{DRY_RUN} {words[0]}"
    return next((name for name, pattern in _SAFEGUARDS.items() if pattern.match(line)), None)


def _line(words: tuple[str, ...]) -> str:
    """A word with spaces, such as a commit's message, is no flag or verb of git's."""
    return " ".join(word for word in words if words[0] not in ("git", "commit") or " " not in word)[:LONGEST]
