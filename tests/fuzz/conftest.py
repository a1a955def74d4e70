"""Seeded and quick by default. `make fuzz` multiplies the effort, and draws a new seed."""

import os
from random import Random

import pytest


@pytest.fixture(scope="session")
def effort():
    return int(os.environ.get("FUZZ_EFFORT", "1"))


@pytest.fixture(scope="session")
def seed():
    return int(os.environ.get("FUZZ_SEED", "0"))


@pytest.fixture
def random(seed, request):
    return Random(f"{seed} {request.node.name}")
