"""Picks the hosts, plants in them, and scans the outcome."""

import time
from collections import Counter, defaultdict
from itertools import chain, islice, zip_longest
from random import Random
from statistics import median
from typing import NamedTuple

from benchmarks import split
from stallwatch.batch.scanning.scan import scan
from stallwatch.monitor.record import Record

from .hosts import Host
from .planters import PLANTERS
from .splice import Splice, Unfit

PARTS = split.TUNING, split.SET_ASIDE
FORMATS = "claude-code", "codex-rollout", "mini-swe-agent"  # the others have too few runs
HOST_STEPS = range(16, 121)  # room to plant in, and a benchmark of minutes
HOSTS = 150  # in each part
EACH = 40  # runs with the defect, and as many with a look-alike
PLACES_TRIED = 5


class Trial(NamedTuple):
    defect: str
    task: str
    planted: bool
    """The defect itself, and not a look-alike."""
    record: Record
    """Of the agent in whom the defect's evidence is highest."""
    form: str
    detected: bool


class Bed:
    """The hosts of one part of the tasks, one run a task and the harnesses in turn."""

    def __init__(self, corpus, part):
        self.hosts = list(islice(_hosts(corpus, part), HOSTS))
        self.library = list({file.path: file for host in self.hosts for file in host.files()}.values())
        self.left_out = Counter()
        """Hosts that were passed over because they show the defect by themselves."""
        self._own = {host.task: scan(host.events, 1800, time.time())[0].defects for host in self.hosts}

    def trials(self, defect):
        hosts = Random(defect).sample(self.hosts, len(self.hosts))
        for planted, forms in (True, PLANTERS[defect].DEFECT), (False, PLANTERS[defect].LOOK_ALIKES):
            yield from islice(self._side(defect, planted, forms, hosts[planted::2]), EACH)

    def _side(self, defect, planted, forms, hosts):
        # A host's form goes by its place, so that a changed detector meets the same cases.
        for place, host in enumerate(hosts):
            if self._own[host.task][defect].band != "none":
                self.left_out[defect] += 1
            elif splice := plant(host, self.library, form := forms[place % len(forms)]):
                record, detected = judge(defect, splice)
                yield Trial(defect, host.task, planted, record, form.__name__, detected)


def plant(host, library, form):
    for attempt in range(PLACES_TRIED):
        splice = Splice(host, library, Random(f"{host.task} {form.__name__} {attempt}"))
        try:
            form(splice)
        except Unfit:
            continue
        return splice
    return None


def judge(defect, splice):
    """Detected means a band of warning or worse, and a finding that names a planted step."""
    records = scan(splice.finish(), 1800, time.time())
    planted = {agent.session: agent.planted for agent in splice.agents}
    named = any(
        finding.defect == defect and not planted[record.session].isdisjoint([finding.step, *finding.related])
        for record in records
        for finding in record.findings
    )
    record = max(records, key=lambda record: record.defects[defect].evidence or 0)
    return record, named and record.defects[defect].band != "none"


def cases(corpus, defects=PLANTERS):
    """Yields (defect, task, planted, record) for both parts of `runs.corpus(…)`."""
    for part in PARTS:
        bed = Bed(corpus, part)
        for defect in defects:
            yield from (trial[:4] for trial in bed.trials(defect))


def _hosts(corpus, part):
    by_harness = defaultdict(list)
    for run in Random(0).sample(corpus, len(corpus)):
        if run.format in FORMATS and run.part == part:
            by_harness[run.format].append(run)
    usual = {name: median(run.steps for run in own if run.outcome == "pass") for name, own in by_harness.items()}
    fitting = ([run for run in own if run.steps in HOST_STEPS] for own in by_harness.values())
    tasks = set()
    for run in filter(None, chain.from_iterable(zip_longest(*fitting))):
        if run.task not in tasks:
            host = Host(run.task, run.events(), usual[run.format])
            if host.contexts and host.fact("time") and len({event.session for event in host.events}) == 1:
                tasks.add(run.task)
                yield host
