import pytest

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
