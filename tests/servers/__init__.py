"""Real servers for the tests, on loopback and without Docker. `python -m tests.servers.install` fetches them."""

from .alertmanager import Alertmanager
from .kafka import Kafka
from .nginx import Nginx
from .pgbouncer import PgBouncer
from .postgres import Postgres
from .programs import program
from .prometheus import Prometheus
from .server import free_port

__all__ = ["Alertmanager", "Kafka", "Nginx", "PgBouncer", "Postgres", "Prometheus", "free_port", "program"]
