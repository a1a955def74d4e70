"""PgBouncer in transaction mode, in front of a PostgreSQL."""

import os

from .postgres import NOT_ROOT, USER
from .programs import PGBOUNCER, program
from .server import Server

SETTINGS = """\
[databases]
* = host=127.0.0.1 port={postgres} user={user}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
; A client's next transaction then goes to another connection, also under a light load.
server_round_robin = 1
"""


class PgBouncer(Server):
    def __init__(self, folder, postgres):
        super().__init__(folder)
        self._postgres = postgres

    def prepare(self):
        settings = SETTINGS.format(postgres=self._postgres.port, user=USER, port=self.port)
        (self.folder / "pgbouncer.ini").write_text(settings)

    def command(self):
        libraries = os.pathsep.join(map(str, PGBOUNCER.glob("usr/lib/*-linux-*")))
        # It refuses root, as PostgreSQL does.
        return [*NOT_ROOT, "env", f"LD_LIBRARY_PATH={libraries}", program("pgbouncer"), "pgbouncer.ini"]

    def ready(self):
        return "process up" in self.output()

    def new_database(self):
        """The URL, through the pooler, of a new and empty database."""
        return self._postgres.new_database().replace(self._postgres.address, self.address)
