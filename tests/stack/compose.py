"""Runs the services of docker-compose.yml without Docker, in namespaces that stand for its network and its volume.

Ours, Prometheus and Alertmanager get the file's very command and environment. Kafka and PostgreSQL are set up from
their variables as their images would do it.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.servers import Kafka, Postgres, program
from tests.servers.kafka import CLUSTER_ID
from tests.servers.programs import DEBIAN
from tests.servers.server import Server
from tests.support.isolation import raise_loopback

ROOT = Path(__file__).parents[2]
PROVISIONED = Path("/etc/opt/stallwatch")
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])


def compose(folder, *arguments):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    command = [program("docker-compose"), "--profile", "demo", *arguments]
    return subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True, check=False)


def resolved_services(folder, **settings):
    """After `make .env`, with these settings added to it."""
    subprocess.run(["make", "--silent", "-f", ROOT / "Makefile", ".env"], cwd=folder, check=True)
    with (folder / ".env").open("a") as file:
        file.writelines(f"{name}={value}\n" for name, value in settings.items())
    run = compose(folder, "config", "--format", "json")
    assert (run.returncode, run.stderr) == (0, ""), run.stderr
    return json.loads(run.stdout)["services"]


def lay_out(folder, services):
    """Only for a process that is isolated: it mounts over /etc/hosts and /etc/opt."""
    raise_loopback()
    (folder / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename} {' '.join(services)}\n")
    (folder / "opt").mkdir()
    for source, target in (("hosts", "/etc/hosts"), ("opt", PROVISIONED.parent)):
        subprocess.run(["mount", "--bind", folder / source, target], check=True)


class Service(Server):
    def __init__(self, folder, name, service):
        super().__init__(folder / name)
        self.name, self.service = name, service
        self.environment = service.get("environment", {})

    def prepare(self):
        (self.folder / "usr").symlink_to(DEBIAN / "usr")  # Alertmanager's templates: see tests/servers/install.py

    def command(self):
        entrypoint = "stallwatch" if "build" in self.service else program(self.name)
        return self.inside([entrypoint, *self.service["command"]])

    def ready(self):
        if "healthcheck" not in self.service:
            return True
        _, *check = self.service["healthcheck"]["test"]
        return (
            self._listens(check) and not subprocess.run(self.inside(check), capture_output=True, check=False).returncode
        )

    def _listens(self, check):
        """Saves starting the check's program twenty times a second."""
        self.address, _, path = check[-1].partition("http://")[2].rstrip("')").partition("/")
        return self.answers(f"/{path}")

    def inside(self, command):
        variables = self.environment | {"HOME": self.folder, "PATH": PATH}
        return ["env", "-i", *(f"{name}={value}" for name, value in variables.items()), *command]


class ComposeKafka(Kafka):
    def __init__(self, folder, service):
        super().__init__(folder)
        self.environment = service["environment"] | {"KAFKA_LOG_DIRS": "data"}

    def prepare(self):
        names = {name: name.removeprefix("KAFKA_").lower().replace("_", ".") for name in self.environment}
        settings = "".join(f"{names[name]}={value}\n" for name, value in self.environment.items())
        (self.folder / "server.properties").write_text(settings)
        self.run(self._java("kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", "server.properties"))


class ComposePostgres(Postgres):
    def __init__(self, folder, service):
        super().__init__(folder)
        self.port = 5432
        self.user, self.password = (service["environment"][f"POSTGRES_{name}"] for name in ("USER", "PASSWORD"))

    def prepare(self):
        (self.folder / "password").write_text(self.password)
        login = ["-U", self.user, "--pwfile=password", "-A", "scram-sha-256"]
        self.run(self._program("initdb", *login, "-E", "UTF8", "--locale=C", "--no-sync"))
        single = self._program("postgres", "postgres")
        single.insert(single.index("-D"), "--single")
        subprocess.run(
            single, input=f"CREATE DATABASE {self.user}".encode(), cwd=self.folder, capture_output=True, check=True
        )
