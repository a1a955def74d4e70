"""Where the installed programs are."""

import os
import shutil
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
POSTGRES = TOOLS / "postgres"
JDK = TOOLS / "jdk"
KAFKA = TOOLS / "kafka"
DEBIAN = TOOLS / "debian"
COMPOSE = TOOLS / "compose"
HELM = TOOLS / "helm"
BUBBLEWRAP = TOOLS / "bubblewrap"
PGBOUNCER = TOOLS / "pgbouncer"
NGINX = TOOLS / "nginx"
TMUX = TOOLS / "tmux"
OLD_SQLITE = TOOLS / "old-sqlite"

DEBIAN_NAMES = {"alertmanager": "prometheus-alertmanager"}


def find(name):
    """The program's path, or None. Ours come first: one on PATH may be the reason that ours was installed."""
    ours = [POSTGRES / "bin", JDK / "bin", DEBIAN / "usr/bin", BUBBLEWRAP / "bin", COMPOSE / "bin"]
    ours += [PGBOUNCER / "usr/sbin", NGINX / "usr/sbin", TMUX / "bin", HELM / "bin"]
    path = os.pathsep.join([*map(str, ours), *os.get_exec_path()])
    found = shutil.which(DEBIAN_NAMES.get(name, name), path=path) or shutil.which(name, path=path)
    return Path(found).absolute() if found else None


def browser():
    return next(filter(None, map(find, ["chromium", "chromium-browser", "google-chrome"])), None)


def program(name):
    if found := find(name):
        return found
    raise RuntimeError(f"{name} is missing: run `make servers harnesses`.")


def installed(folder):
    if not (folder / ".done").exists():
        raise RuntimeError(f"{folder} is not installed: run `python -m tests.servers.install`.")
    return folder
