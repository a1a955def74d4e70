"""The review queue and the answers that were given, a few sessions at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from stallwatch.dashboards.console.evidence import Fact, Log, facts_for
from stallwatch.dashboards.console.turns import texts_of, turns_of
from stallwatch.monitor.events import Label
from stallwatch.monitor.record import STUCK, Alert, Defect, Finding, Record
from stallwatch.monitor.text import counted
from stallwatch.streams.store.backfill import backfill_for_reader
from stallwatch.streams.store.history import history_of
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.review_queue import last_answered, review_queue

AT_ONCE = 10  # sessions
_WHOLE_QUEUE = 10**6


@dataclass(frozen=True)
class Item:
    """A question, with its evidence and any answer that it has."""

    target: str
    step: int | None
    """Of the one alert or finding that it is about."""
    chance: float | None
    defect: Defect
    evidence: list[Fact]
    more_signs: int
    answer: Label | None


class Case:
    """A session with questions about it."""

    def __init__(self, journal: Journal, record: Record) -> None:
        self.record = record
        backfill_for_reader(journal.database, only=record.session)
        with history_of(journal.database, record.session) as history:
            listing = history.listing()
            self.title = listing.title if listing else None
            self.labels = history.labels()
            lines = list(history.lines().values())
            turns = turns_of(history.remarks(), len(lines))
            last = [turn for turn in turns if turn.said][-1:]
            texts = texts_of(last, history.events([id for turn in last for id in turn.events]))
        self.last_words = "".join(text.answer or text.last_words for text in texts.values())
        self.items: list[Item] = []
        self._log = Log(journal, record, lines, turns)

    def ask(self, target: str, step: int | None, chance: float | None) -> None:
        record = self.record
        signs: list[Alert | Finding] = [alert for alert in record.alerts if alert.kind == target]
        signs += [finding for finding in record.findings if finding.defect == target]
        signs = [sign for sign in signs if step in (None, sign.step)]
        first_and_last = signs[:1] + signs[1:][-1:]
        evidence = [_fact_of(sign) for sign in first_and_last]
        is_spot_check = chance is not None and chance < 1
        if is_spot_check or not signs:
            evidence += facts_for(target, self._log)
        defect = record.stuck if target == STUCK else record.defect(target)
        answer = self.labels.get((target, step))
        if target == STUCK and step is None:  # a label on one of its alerts answers it too
            answer = answer or next((label for label in self.labels.values() if label.target == STUCK), None)
        self.items.append(Item(target, step, chance, defect, evidence, len(signs) - len(first_and_last), answer))


@dataclass(frozen=True)
class ReviewPage:
    """One page of the queue, or of the answers."""

    cases: list[Case]
    more: bool
    waiting: int = 0
    """The number of open questions, with those of other pages."""


def review_after(journal: Journal, last_seen: str, opened: float) -> ReviewPage:
    """The page after a session. That may have left the queue, so its place among all sessions decides.

    What was answered since the page was `opened` stays on it, so that it looks the same to someone who comes back.
    """
    queue = review_queue(journal, _WHOLE_QUEUE, answered_since=opened)
    by_session = {id: list(some) for id, some in groupby(queue, lambda question: question.summary.session)}
    headings = journal.listings.headings([last_seen, *by_session])
    ids = [id for id in by_session if id in headings]
    if last_seen in headings:
        last_place = (headings[last_seen].began, last_seen)
        ids = [id for id in ids if (headings[id].began, id) < last_place]
    cases = _cases(journal, ids[:AT_ONCE])
    for case in cases:
        for question in by_session[case.record.session]:
            case.ask(question.target, None, question.chance)
    return ReviewPage(cases, len(ids) > AT_ONCE, waiting=sum(not question.is_answered for question in queue))


def answers(journal: Journal, page: int) -> ReviewPage:
    """Every label that stands, wherever it was given. The session that was labelled last comes first."""
    ids = last_answered(journal, offset=(page - 1) * AT_ONCE, limit=AT_ONCE + 1)
    cases = _cases(journal, ids[:AT_ONCE])
    for case in cases:
        for label in sorted(case.labels.values(), key=lambda label: (label.target, label.step or 0)):
            case.ask(label.target, label.step, label.chance)
    return ReviewPage([case for case in cases if case.items], len(ids) > AT_ONCE)


def _fact_of(sign: Alert | Finding) -> Fact:
    lasted = ""
    if isinstance(sign, Alert) and sign.cost and sign.cost.steps:
        lasted = f" In all it lasted {counted(sign.cost.steps, 'step')}."
    return Fact(sign.why + lasted, [sign.step] if sign.step else [])


def _cases(journal: Journal, ids: Iterable[str]) -> list[Case]:
    return [Case(journal, record) for record in map(journal.record, ids) if record]
