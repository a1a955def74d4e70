"""A brief in sections of short items, which the terminal, the pages and a notification each lay out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from posixpath import basename
from typing import Literal, NamedTuple

from stallwatch.batch.brief.result import Brief, Cause, Example, Loss, Need, Recurring, SessionLine
from stallwatch.batch.formats import dollars, percent, span
from stallwatch.dashboards.wording.diagnosis import evidence_verdict
from stallwatch.monitor.text import counted, excerpt

# As many of each as can be read in a minute.
NEEDS = 5
SESSIONS = 6
CAUSES = 5
GONE = 2
FILES = 3
SYMPTOMS = 2
SYMPTOM = 80  # characters
PROJECT = 40  # characters
REQUEST = 90
# A notification has less room.
_IN_A_MESSAGE = {"needs": 3, "sessions": 3, "failures": 3, "waste": 4}
TITLE_IN_A_MESSAGE = 80  # characters
DETAIL_IN_A_MESSAGE = 140

SUGGESTION = "For CLAUDE.md or AGENTS.md:"

Tone = Literal["plain", "quiet", "bad"]

_NEEDS = {"open_call": "waiting", "question": "asks"}
_ENDINGS = {
    "answered": "Answered",
    "asked": "Asked",
    "submitted": "Handed in its work",
    "interrupted": "Interrupted",
    "stopped": "Stopped by",
    "cut_off": "Ended by the harness:",
    "open_call": "Left without a result of",
    "mid_turn": "Broke off in mid-turn",
    "working": "Working",
    "stuck": "Stuck",
    "blocked": "Blocked",
    "no_log": "Left no log",
}
_UNFINISHED = ("stuck", "stopped", "cut_off")
_WAITS = {
    "permission": "waited {} for a permission",
    "question": "waited {} for an answer",
    "subagent": "waited {} for a sub-agent",
    "running": "was open for {}",
}
_KINDS = {
    "lint": "lint findings",
    "compile": "compile errors",
    "missing": "missing programs or modules",
    "path": "paths that do not exist",
    "exception": "exceptions",
    "test": "failed tests",
    "command": "failed commands",
    "tool": "tool errors",
}
_LOSSES = {
    "stuck": ("Loops", "request", "went into a loop"),
    "idle_cache": (
        "Cold caches",
        "request",
        "paid for the whole context again after a pause. A new session after a break avoids that",
    ),
    "failed_steps": ("Failed steps", "call", "ended in an error"),
    "large_results": ("Large results", "request", "carried output that the agent had made no use of"),
}


class Detail(NamedTuple):
    """A line below an item's title. What stands between backticks is code."""

    text: str
    tone: Tone = "plain"
    may_be_cut: bool = False
    """Its end matters least, so one line of a terminal will do."""


@dataclass(frozen=True)
class Item:
    """One entry of a section."""

    title: str
    figure: str
    details: Sequence[Detail] = ()
    session: str | None = None
    project: str | None = None
    time: datetime | None = None
    suggestion: str | None = None
    examples: Sequence[Example] = ()


@dataclass(frozen=True)
class Section:
    """One of the four. `items` are for the first minute, and `rest` for who wants more."""

    name: str
    title: str
    lead: str
    items: Sequence[Item]
    rest: Sequence[Item] = ()
    notes: Sequence[str] = ()


def headline(brief: Brief, moment: Callable[[datetime], str]) -> str:
    opening = counted(len(brief.sessions) - brief.late, "session")
    if brief.since:
        opening += f" since {moment(brief.since)}"
    if brief.late:
        older = f"{brief.late:,} older that had not been reported"
        opening = f"{opening}, and {older}," if brief.late < len(brief.sessions) else counted(brief.late, "session")
    if brief.cost_usd:
        opening += f" cost {dollars(brief.cost_usd, brief.cost_is_lower_bound)}"
    sentences = [f"{opening.rstrip(',')}."]
    if brief.needs_you:
        sentences.append(f"{len(brief.needs_you):,} {'needs' if len(brief.needs_you) == 1 else 'need'} you.")
    if outcomes := [line.outcome for line in brief.sessions if line.outcome]:
        sentences.append(f"{outcomes.count('pass'):,} of the {len(outcomes):,} with an outcome passed.")
    if without_log := sum(line.ending == "no_log" for line in brief.sessions):
        sentences.append(f"{without_log:,} left no log.")
    if brief.limited_to:
        sentences.append(f"Only the latest {brief.limited_to:,} sessions were read.")
    return " ".join(sentences)


def sections(brief: Brief, moment: Callable[[datetime], str]) -> list[Section]:
    return [_needs(brief), _sessions(brief), _failures(brief, moment), _waste(brief)]


def _needs(brief: Brief) -> Section:
    items = [_need(need, brief.made) for need in brief.needs_you]
    return Section("needs", "What needs you now", "" if items else "Nothing.", items[:NEEDS], items[NEEDS:])


def _need(need: Need, now: datetime) -> Item:
    figure = _NEEDS.get(need.kind, need.kind)
    if need.kind in ("blocked", "open_call", "paused", "silent"):
        figure += f" {span((now - need.since).total_seconds())}"
    details = [Detail(need.why, "plain" if need.kind == "question" else "bad")]
    return Item(_request(need.asked), figure, details, need.session, need.project, need.since)


def _request(asked: str | None) -> str:
    return excerpt(asked, REQUEST) if asked else "(no prompt in the log)"


def _sessions(brief: Brief) -> Section:
    """The latest, and of the others those that went wrong."""
    lines = brief.sessions
    troubled = [
        line
        for line in lines
        if _attribution(line) or line.refuted_claims or line.last_check == "fail" or line.ending in _UNFINISHED
    ]
    chosen = {id(line) for line in troubled[: SESSIONS // 2]}
    for line in lines:
        if len(chosen) < SESSIONS:
            chosen.add(id(line))
    lead = []
    if failing := sum(line.last_check == "fail" for line in lines):
        lead.append(f"The last check failed in {counted(failing, 'session')}.")
    if refuted := sum(bool(line.refuted_claims) for line in lines):
        lead.append(f"A claim of success did not hold in {counted(refuted, 'session')}.")
    first = [_session(line) for line in lines if id(line) in chosen]
    rest = [_session(line) for line in lines if id(line) not in chosen]
    return Section("sessions", "Sessions", " ".join(lead if rest else []) if lines else "None.", first, rest)


def _session(line: SessionLine) -> Item:
    work = f"{_check(line)} {_files(line.files)}"
    details = [
        Detail(_ending(line), "bad" if line.ending in (*_UNFINISHED, "blocked") else "plain", may_be_cut=True),
        Detail(work, "bad" if line.last_check == "fail" else "quiet", may_be_cut=True),
    ]
    details += _attribution(line)
    if wait := line.longest_wait:
        details.append(Detail(f"Step {wait.step} {_WAITS[wait.kind].format(span(wait.seconds))}."))
    details += [Detail(f"Step {claim.step}: {claim.why}", "bad") for claim in line.refuted_claims[-2:]]
    cost = dollars(line.cost_usd, line.cost_is_lower_bound)
    return Item(_request(line.asked), cost, details, line.session, line.project, line.active)


def _ending(line: SessionLine) -> str:
    ending = _ENDINGS[line.ending]
    outcome = f" The task {line.outcome}ed." if line.outcome else ""
    if line.ending == "open_call":
        return f"{ending} `{line.last_words}`.{outcome}"
    if line.ending in ("stopped", "cut_off"):
        return f"{ending} {line.ended_by}.{outcome}"
    if line.ending == "blocked":
        return f"{ending}. {line.last_words}{outcome}"
    if line.ending in ("answered", "asked") and line.last_words:
        return f'{ending}: "{line.last_words}"{outcome}'
    return f"{ending}.{outcome}"


def _attribution(line: SessionLine) -> list[Detail]:
    """The verdicts of the dearer tiers, or else where the log shows a check turn from passing to failing."""
    verdicts = {"Bisection": line.bisection, "Replays": line.replays}
    if line.evidence and line.evidence.passed_before and not any(verdicts.values()):
        verdicts["Evidence"] = evidence_verdict(line.evidence)
    return [Detail(f"{tier}: {verdict}") for tier, verdict in verdicts.items() if verdict]


def _check(line: SessionLine) -> str:
    if line.last_check is None:
        return "No check was seen."
    since = " before the last edit" if line.edited_since_check else ""
    return f"`{line.check_command}` {line.last_check}ed{since}."


def _files(paths: Sequence[str]) -> str:
    if not paths:
        return "No file changed."
    names = list(dict.fromkeys(map(basename, paths)))[:FILES]
    return f"{counted(len(paths), 'file')} changed: {', '.join(names)}{', …' if len(paths) > len(names) else '.'}"


def _failures(brief: Brief, moment: Callable[[datetime], str]) -> Section:
    among = counted(brief.searched, "session")
    if brief.failures_since and brief.failures_since != brief.since:
        among += f" since {moment(brief.failures_since)}"
    if brief.recurring:
        kinds = [f"{_KINDS[kind]} in {sessions:,}" for kind, sessions in list(brief.failing_by_kind.items())[:4]]
        lead = f"Of {among}: {', '.join(kinds)}."
    else:
        lead = f"No error has recurred across {among}." if brief.searched > 1 else "Too few sessions to tell."
    if brief.sessions_with_rejected_replies > 1:
        lead += f" In {brief.sessions_with_rejected_replies:,}, the harness rejected replies for their format"
        lead += f", {brief.rejected_replies:,} in all."
    # One with a clear remedy is worth more than its rank.
    remedied = [entry for entry in brief.recurring[CAUSES:] if entry.suggestion][:2]
    first = [*brief.recurring[:CAUSES], *remedied]
    rest = [entry for entry in brief.recurring[CAUSES:] if entry not in remedied]
    items, more = ([_cause(entry, brief) for entry in entries] for entries in (first, rest))
    notes = [_gone(cause, brief) for cause in brief.gone[:GONE]]
    return Section("failures", "What keeps failing", lead, items, more, notes)


def _cause(entry: Recurring, brief: Brief) -> Item:
    facts = counted(entry.times, "time")
    if entry.cost_usd:
        facts += f", {dollars(entry.cost_usd)}"
    sentences = [f"{facts}.", *_trend(entry, brief)]
    elsewhere = sum(line.project not in entry.projects for line in brief.sessions)
    if len(entry.projects) == 1 and elsewhere > len(brief.sessions) / 2:
        sentences.append(f"In the project {excerpt(entry.projects[0], PROJECT)}.")
    if entry.usual_path:
        sentences.append(f"Most often `{entry.usual_path}`, in {counted(entry.usual_path_sessions, 'session')}.")
    if entry.comes_with:
        symptoms = " and ".join(f"“{excerpt(symptom, SYMPTOM)}”" for symptom in entry.comes_with[:SYMPTOMS])
        sentences.append(f"It comes with {symptoms}.")
    if entry.fixed_by:
        sentences.append(f"Fixed by {entry.fixed_by}.")
    details = [Detail(" ".join(sentences))]
    figure = counted(entry.sessions, "session")
    return Item(entry.what, figure, details, suggestion=entry.suggestion, examples=entry.examples)


def _trend(entry: Recurring, brief: Brief) -> Iterator[str]:
    before = f"{entry.sessions_before:,} of {counted(brief.searched_before, 'session')}" if entry.trend else ""
    match entry.trend:
        case "new":
            yield f"New: it was in none of the {brief.searched_before:,} before."
        case "grown":
            yield f"Up from {before} before."
        case "shrunk":
            yield f"Down from {before} before."


def _gone(cause: Cause, brief: Brief) -> str:
    return f"Gone, after {cause.sessions:,} of the {counted(brief.searched_before, 'session')} before: {cause.what}"


def _waste(brief: Brief) -> Section:
    losses = [loss for loss in brief.waste.losses if loss.usd >= 0.005]
    if not brief.cost_usd or brief.waste.failed_steps_usd is None:
        lead = "These sessions do not tell what each request cost." if brief.sessions else "Nothing."
    elif not losses:
        lead = "Nothing."
    else:
        total = sum(loss.usd for loss in losses)
        lead = f"About {dollars(total)}, or {percent(total / brief.cost_usd)} of the cost."
    return Section("waste", "Money that bought nothing", lead, [_loss(loss) for loss in losses])


def _loss(loss: Loss) -> Item:
    title, noun, happened = _LOSSES[loss.kind]
    sentence = f"{counted(loss.times, noun)} in {counted(loss.sessions, 'session')} {happened}."
    return Item(title, dollars(loss.usd), [Detail(sentence)])


def message(brief: Brief, moment: Callable[[datetime], str]) -> str:
    """For a notification, which has room for the first few items of each section."""
    blocks = [headline(brief, moment)]
    for section in sections(brief, moment):
        if section.items:
            blocks.append("\n".join(_message_lines(section)))
    return "\n\n".join(blocks)


def _message_lines(section: Section) -> Iterator[str]:
    shown = section.items[: _IN_A_MESSAGE[section.name]]
    yield f"{section.title}: {section.lead}".rstrip()
    for item in shown:
        yield f"- {excerpt(item.title, TITLE_IN_A_MESSAGE)} ({item.figure})"
        details = [detail for detail in item.details if detail.tone == "bad"] or item.details[:2]
        if section.name != "waste":
            yield f"  {excerpt(details[-1].text, DETAIL_IN_A_MESSAGE)}"
        if item.suggestion:
            yield f"  {SUGGESTION} {item.suggestion}"
    if more := len(section.items) + len(section.rest) - len(shown):
        yield f"- and {more:,} more"
