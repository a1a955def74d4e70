"""Agents that are entangled: each rewrites what the other wrote, or has handed to it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.family import Assessment, Edit, Family
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.summaries import short_path

MAX_EDITS = 256
_CRITIC = re.compile(r"(?i)\b(?:critic|reviewer|auditor|proofreader)\b|^\s*(?:code.)?(?:review|critique|audit)\b")


@dataclass(frozen=True)
class ContextCouplingParameters:
    """Which edits are noted, and how fast the evidence grows."""

    edits_of_a_file: int = 4
    """How many are noted between two delegations. More would say nothing new."""
    doubt_kept: float = 0.5
    """The share of the remaining doubt that each rewrite leaves."""


class _Rewrite(NamedTuple):
    """One agent has written a file that another had written last."""

    writer: str
    edit: Edit
    author: str
    authors_edit: Edit


class ContextCoupling(DefectDetector):
    """Watches for agents of one family that rewrite each other's files.

    Agent B depends on A if A has delegated to B, or if B has rewritten A's file. A rewrite counts if it closes a cycle
    of such dependencies. The evidence is the share of the writing agents that are in a cycle, times the overlap of
    their files, and it grows with each further rewrite.
    """

    name = "context_coupling"
    description = "Agents delegate to each other and rewrite each other's files."
    remedy = "Give each file to one agent, or each agent a worktree of its own."
    dimension = "workflow"
    warning_evidence = 0.55
    spans_family = True
    parameters: ClassVar = ContextCouplingParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._edits: list[Edit] = []
        self._edits_since_delegation: Counter[str] = Counter()

    def on_step(self, step: Step) -> Iterable[Finding]:
        if step.operation in ("spawn", "wait"):
            self._edits_since_delegation.clear()
        for path in step.effects:
            if self._edits_since_delegation[path] < self.parameters.edits_of_a_file and len(self._edits) < MAX_EDITS:
                self._edits_since_delegation[path] += 1
                self._edits.append(Edit(step.number, step.time.timestamp() if step.time else None, path))
        return ()

    def notes_for_family(self) -> dict[str, Any]:
        return {"edits": self._edits}

    @staticmethod
    def assess_family(family: Family) -> Iterator[Assessment]:
        agents = [id for id, relative in family.items() if relative.summary.steps]
        if len(agents) < 2:
            return
        coupling = _Coupling(family, agents, ContextCoupling.parameters)
        for writer, edit in _edits_in_order(family):
            coupling.on_edit(writer, edit)
        parents = {family[id].summary.parent for id in coupling.entangled}
        answerable = coupling.entangled | parents | {family[agents[0]].member.root}
        for id in agents:
            yield Assessment(id, coupling.evidence if id in answerable else 0, coupling.findings[id])


class _Coupling:
    """Goes through the edits of a whole family, and gathers the evidence."""

    def __init__(self, family: Family, agents: list[str], parameters: ContextCouplingParameters) -> None:
        self.evidence = 0.0
        self.entangled: set[str] = set()
        self.findings: dict[str, list[Finding]] = defaultdict(list)
        self._family = family
        self._parameters = parameters
        self._rewrites = 0
        self._last_edits: dict[str, tuple[str, Edit]] = {}
        """Of each path, with the agent that made it."""
        self._files: dict[str, set[str]] = defaultdict(set)
        """Those that each agent has written."""
        self._dependants: dict[str, set[str]] = defaultdict(set)
        for id in agents:
            self._dependants[family[id].summary.parent or ""].add(id)

    def on_edit(self, writer: str, edit: Edit) -> None:
        author, authors_edit = self._last_edits.get(edit.path, (writer, edit))
        self._last_edits[edit.path] = (writer, edit)
        self._files[writer].add(edit.path)
        if author == writer:
            return
        self._dependants[author].add(writer)
        if not self._depends_on(author, writer):
            return
        rewrite = _Rewrite(writer, edit, author, authors_edit)
        if any(_CRITIC.search(self._family[id].role) for id in (writer, author)):
            self._report(rewrite, exempt="an author and its critic")
        else:
            self._report(rewrite, exempt=None)
            self._weigh(rewrite)

    def _depends_on(self, dependant: str, agent: str) -> bool:
        """Directly, or by way of others."""
        reached = {agent}
        frontier = {agent}
        while frontier and dependant not in reached:
            frontier = {other for id in frontier for other in self._dependants.get(id, ())} - reached
            reached |= frontier
        return dependant in reached

    def _weigh(self, rewrite: _Rewrite) -> None:
        self.entangled |= {rewrite.writer, rewrite.author}
        self._rewrites += 1
        writers_files = self._files[rewrite.writer]
        authors_files = self._files[rewrite.author]
        overlap = len(writers_files & authors_files) / min(len(writers_files), len(authors_files))
        share = len(self.entangled) / len(self._files)
        certainty = 1 - self._parameters.doubt_kept**self._rewrites
        self.evidence = max(self.evidence, share * overlap * certainty)

    def _report(self, rewrite: _Rewrite, exempt: str | None) -> None:
        """For the agent that rewrote the file and, between two sub-agents, for the parent that set them on it."""
        writer = self._family[rewrite.writer]
        author = self._family[rewrite.author]
        file = short_path(rewrite.edit.path)
        related = []
        if author.summary.parent == rewrite.writer:
            who = "its sub-agent"
            if author.started_by:
                related.append(author.started_by.step)
        elif writer.summary.parent == rewrite.author:
            who = "its parent"
        else:
            who = "another agent"
        why = (
            f"It rewrote {file} after {who} had (at step {rewrite.authors_edit.step} there), "
            "so each builds on the other's work."
        )
        self._add_finding(rewrite.writer, rewrite.edit.step, why, related, exempt)

        parent = writer.summary.parent or ""
        are_siblings = parent in self._family and parent == author.summary.parent
        if are_siblings and writer.started_by and author.started_by:
            why = f"Two of its sub-agents rewrote each other's work on {file}."
            self._add_finding(parent, writer.started_by.step, why, [author.started_by.step], exempt)

    def _add_finding(self, session: str, step: int, why: str, related: list[int], exempt: str | None) -> None:
        finding = Finding(defect=ContextCoupling.name, step=step, related=related, why=why, exempt=exempt)
        self.findings[session].append(finding)


def _edits_in_order(family: Family) -> list[tuple[str, Edit]]:
    """By the clock or, without one, as if each sub-agent had done all its work within the step that started it."""
    edits = [(id, edit) for id, relative in family.items() for edit in relative.member.edits]
    has_times = all(edit.time for _, edit in edits)
    starting_steps = {id: _starting_steps(family, id) for id in family}

    def position(entry: tuple[str, Edit]) -> tuple[float | None, list[int], str]:
        id, edit = entry
        return edit.time if has_times else 0, [*starting_steps[id], edit.step], id

    return sorted(edits, key=position)


def _starting_steps(family: Family, id: str) -> list[int]:
    """The steps that started this agent and its ancestors, from the root down."""
    steps: list[int] = []
    while id in family and len(steps) < len(family):  # a log may claim that two agents started each other
        started_by = family[id].started_by
        if started_by is None:
            break
        steps.append(started_by.step)
        id = family[id].summary.parent or ""
    return steps[::-1]
