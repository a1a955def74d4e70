from contextlib import ExitStack

import pytest

from tests.support.gateway import Gateway
from tests.support.monitor import Monitor


@pytest.fixture
def open_monitor(location):
    opened = []

    def open_monitor(**watching):
        opened.append(monitor := Monitor(location, **watching))
        return monitor

    yield open_monitor
    for monitor in opened:
        monitor.journal.database.close()


@pytest.fixture
def monitor(open_monitor):
    return open_monitor()


@pytest.fixture
def open_gateway(tmp_path):
    with ExitStack() as stack:

        def open_gateway(location=tmp_path / "journal.db", **watching):
            gateway = Gateway(location, **watching)
            stack.callback(gateway.journal.database.close)
            stack.enter_context(gateway.http)
            return gateway

        yield open_gateway
