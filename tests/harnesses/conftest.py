"""A test with the `trial` fixture runs once for each harness, in a pytest of its own with only a loopback network."""

import os
import subprocess
import sys

import pytest

from tests.harnesses.catalogue import CATALOGUE
from tests.harnesses.trial import Trial
from tests.support.isolation import ISOLATED, OUTER_NETWORK, is_isolated, network, raise_loopback

USUAL = ("claude-code", "mini-swe-agent")

collect_ignore = ["home_made_agent.py", "openhands_agent.py", "sdk_agent.py", "systemctl.py"]


def pytest_addoption(parser):
    parser.addoption("--all-harnesses", action="store_true", help=f"drive more than {' and '.join(USUAL)}")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("all_harnesses", False):
        unusual = [item for item in items if not is_usual(item)]
        config.hook.pytest_deselected(items=unusual)
        items[:] = [item for item in items if item not in unusual]


@pytest.fixture(params=CATALOGUE)
def trial(request, cli, start, tmp_path):
    if not is_isolated():
        yield None  # the test's body does not run in this process
        return
    raise_loopback()
    with Trial(CATALOGUE[request.param], cli, start, tmp_path) as trial:
        yield trial


@pytest.fixture
def own_network():
    """Isolates a test that has no trial. Its other fixtures are made outside too, so it starts its servers itself."""
    if is_isolated():
        raise_loopback()


def pytest_pyfunc_call(pyfuncitem):
    if is_isolated() or not (has_trial(pyfuncitem) or "own_network" in pyfuncitem.fixturenames):
        return None
    scratch = pyfuncitem.funcargs["tmp_path"]
    options = ["--all-harnesses", f"--basetemp={scratch / 'inside'}", "-p", "no:cacheprovider", "--tb=short", "-q"]
    command = [*ISOLATED, sys.executable, "-m", "pytest", pyfuncitem.nodeid, *options]
    environment = {"HOME": str(scratch), "PATH": os.defpath, OUTER_NETWORK: network()}
    root = pyfuncitem.config.rootpath
    run = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=False)
    if run.returncode:
        pytest.fail(run.stdout + run.stderr, pytrace=False)
    return True


def has_trial(item):
    return "trial" in getattr(item, "fixturenames", ())


def is_usual(item):
    if item.get_closest_marker("all_harnesses"):
        return False
    return not has_trial(item) or item.callspec.params["trial"] in USUAL
