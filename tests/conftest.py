import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support", "tests.harnesses.trial")

from tests.servers import Kafka, Postgres  # noqa: E402
from tests.support.engine import Agent  # noqa: E402
from tests.support.inline import Inline  # noqa: E402
from tests.support.isolation import is_isolated  # noqa: E402
from tests.support.product import NO_JOBS, Cli, Role  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The system tests mostly wait. Spread among the others, they leave no core idle and no worker with a long tail."""
    slow_files = sorted({item.path for item in items if item.path.parent.name == "system"})
    starts = {file: 0.9 * number / len(slow_files) for number, file in enumerate(slow_files)}
    for number, item in enumerate(items):
        starts.setdefault(item.path, number / len(items))
    items.sort(key=lambda item: (not item.get_closest_marker("first"), starts[item.path]))


@pytest.fixture(scope="session")
def data():
    """Other people's logs, which are not part of the project."""
    folder = Path(os.environ.get("TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("TEST_DATA names no folder of real logs")
    return folder


@pytest.fixture
def agent():
    return Agent()


@pytest.fixture
def cli(tmp_path):
    (tmp_path / "home").mkdir()
    return Cli(tmp_path / "home", forks=not is_isolated())  # a trial of a harness starts the real command


@pytest.fixture
def inline(tmp_path):
    return Inline(tmp_path)


@pytest.fixture
def start(cli):
    """Starts a role, which is killed after the test. It runs only the jobs that are asked for."""
    roles = []
    with ExitStack() as stack:

        def start(*arguments, **variables):
            roles.append(stack.enter_context(Role(cli, *arguments, **NO_JOBS | variables)))
            return roles[-1]

        yield start
    for role in roles:
        assert "Traceback" not in role.log.read_text(), role.log.read_text()


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("servers")) as server:
        yield server


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("servers")) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """An empty database of each kind."""
    return tmp_path / "journal.db" if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
