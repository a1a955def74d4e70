"""Agents that are entangled: each rewrites what the other wrote, or has handed to it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.family import Assessment, Edit, Family
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.summaries import short_path

MOST_EDITS = 256
EDITS_OF_A_FILE = 4  # between two delegations; more would say nothing new
_CRITIC = re.compile(r"(?i)\b(?:critic|reviewer|auditor|proofreader)\b|^\s*(?:code.)?(?:review|critique|audit)\b")


class ContextCoupling(DefectDetector):
    name = "context_coupling"
    description = "Agents delegate to each other and rewrite each other's files."
    dimension = "workflow"
    warning_evidence = 0.55
    spans_family = True

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._edits: list[Edit] = []
        self._lately: Counter[str] = Counter()

    def on_step(self, step: Step) -> Iterable[Finding]:
        if step.operation in ("spawn", "wait"):
            self._lately.clear()
        for path in step.effects:
            if self._lately[path] < EDITS_OF_A_FILE and len(self._edits) < MOST_EDITS:
                self._lately[path] += 1
                self._edits.append(Edit(step.number, step.time.timestamp() if step.time else None, path))
        return ()

    def notes_for_family(self) -> dict[str, Any]:
        return {"edits": self._edits}

    @staticmethod
    def assess_family(family: Family) -> Iterable[Assessment]:
        return _coupling_in(family)


def _coupling_in(family: Family) -> Iterator[Assessment]:
    """A → B where A delegates to B, or B rewrites A's file. The evidence is the share of the writers in a cycle × the
    overlap of their files, and grows with each rewrite that goes round it.
    """
    agents = [id for id, relative in family.items() if relative.summary.steps]
    if len(agents) < 2:
        return
    edges: dict[str, set[str]] = defaultdict(set)
    for id in agents:
        edges[family[id].summary.parent or ""].add(id)
    author: dict[str, tuple[str, int]] = {}
    files: dict[str, set[str]] = defaultdict(set)
    findings: dict[str, list[Finding]] = defaultdict(list)
    entangled: set[str] = set()
    rewrites, evidence = 0, 0.0
    for id, edit in _in_order(family):
        (other, step), author[edit.path] = author.get(edit.path, (id, 0)), (id, edit.step)
        files[id].add(edit.path)
        if other == id:
            continue
        edges[other].add(id)
        if not _reaches(edges, id, other):
            continue
        exempt = "an author and its critic" if any(_CRITIC.search(family[a].role) for a in (id, other)) else None
        for session, finding in _findings(family, id, other, edit, step, exempt):
            findings[session].append(finding)
        if not exempt:
            entangled |= {id, other}
            rewrites += 1
            overlap = len(files[id] & files[other]) / min(len(files[id]), len(files[other]))
            evidence = max(evidence, len(entangled) / len(files) * overlap * (1 - 0.5**rewrites))
    answerable = entangled | {family[id].summary.parent for id in entangled} | {family[agents[0]].member.root}
    for id in agents:
        yield Assessment(id, evidence if id in answerable else 0, findings[id])


def _in_order(family: Family) -> list[tuple[str, Edit]]:
    """By the clock or, without one, as if each sub-agent had done all its work within the step that started it."""
    edits = [(id, edit) for id, relative in family.items() for edit in relative.member.edits]
    has_times = all(edit.time for _, edit in edits)
    places = {id: _place(family, id) for id in family}
    return sorted(edits, key=lambda e: (e[1].time if has_times else 0, (*places[e[0]], e[1].step), e[0]))


def _place(family: Family, id: str) -> list[int]:
    steps: list[int] = []
    while id in family and (started := family[id].started_by) and len(steps) < len(family):
        steps.append(started.step)
        id = family[id].summary.parent or ""
    return steps[::-1]


def _reaches(edges: dict[str, set[str]], start: str, goal: str) -> bool:
    reached, frontier = {start}, {start}
    while frontier and goal not in reached:
        frontier = {next for agent in frontier for next in edges.get(agent, ())} - reached
        reached |= frontier
    return goal in reached


def _findings(
    family: Family, id: str, other: str, edit: Edit, step: int, exempt: str | None
) -> Iterator[tuple[str, Finding]]:
    """For the agent that rewrote the file and, between two sub-agents, for the parent that set them on it."""
    writer, first, file = family[id], family[other], short_path(edit.path)
    is_child = first.summary.parent == id
    whose = "its sub-agent" if is_child else "its parent" if writer.summary.parent == other else "another agent"
    why = f"It rewrote {file} after {whose} had (at step {step} there), so each builds on the other's work."
    related = [first.started_by.step] if is_child and first.started_by else []
    yield id, Finding(defect=ContextCoupling.name, step=edit.step, related=related, why=why, exempt=exempt)
    parent = writer.summary.parent or ""
    if parent in family and parent == first.summary.parent and writer.started_by and first.started_by:
        why = f"Two of its sub-agents rewrote each other's work on {file}."
        at, related = writer.started_by.step, [first.started_by.step]
        yield parent, Finding(defect=ContextCoupling.name, step=at, related=related, why=why, exempt=exempt)
