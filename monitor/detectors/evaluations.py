"""The signs that a session is a benchmark's run.

They are names that benchmarks give to tasks and folders. Words in a prompt are no sign, since people also ask agents to
work on benchmarks.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from stallwatch.monitor import run_tags
from stallwatch.monitor.events import Facts

LONGEST_NAME = 1024
# SWE-bench and the sets that follow it name a task owner__repository-change. OpenHands has a version for the change.
_INSTANCE = re.compile(
    r"(?:^|/)[\w.-]{1,100}?[^\W_]__([\w.-]{1,100}?)(?:-(\d{1,7})|-([\da-f]{40})[\w-]*|__\d[\d.]*)(?:/|$)"
)
_TESTBED = re.compile(r"/testbed(?:/|$)")
_HARBOR_LOG = re.compile(r"__[A-Za-z\d]{7}/agent/")


class Instance(NamedTuple):
    """What the id of a benchmark's task gives away."""

    repository: str
    change: str | None
    """The number of the pull request that solved it, or the hash of that commit."""


def is_evaluation(facts: Facts, tags: Mapping[str, str]) -> bool:
    return run_tags.TRIAL in tags or _has_signs(facts.task or "", facts.cwd or "", facts.source or "")


def instance_of(facts: Facts) -> Instance | None:
    return _instance_in(facts.task or "") or _instance_in(facts.cwd or "")


@lru_cache(maxsize=256)
def _has_signs(task: str, cwd: str, source: str) -> bool:
    return bool(_instance_in(task) or _instance_in(cwd) or _TESTBED.match(cwd) or _HARBOR_LOG.search(source))


@lru_cache(maxsize=256)
def _instance_in(name: str) -> Instance | None:
    found = _INSTANCE.search(name[:LONGEST_NAME])
    return Instance(found[1], found[2] or found[3]) if found else None
