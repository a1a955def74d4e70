"""Decides, for each event, what is news in it. The folder's __init__.py explains how."""

from collections.abc import Iterator

from stallwatch.monitor import events
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.activity import Activity
from stallwatch.monitor.merge.blocking import Blocking
from stallwatch.monitor.merge.info import SessionInfo
from stallwatch.monitor.merge.items import Exchange, Item
from stallwatch.monitor.merge.lateness import Lateness, is_conversation
from stallwatch.monitor.merge.nesting import NestedCalls
from stallwatch.monitor.merge.pairing import Pairing
from stallwatch.monitor.merge.rules import Rules
from stallwatch.monitor.merge.spend import Spend
from stallwatch.monitor.merge.turns import Turns, author_of
from stallwatch.monitor.sources.registry import HOOKS
from stallwatch.monitor.sources.replies import BEFORE_A_CALL

_AS_IT_HAPPENS = ("hook", "sdk")
_NOT_RUN = ("blocked", "declined", "cancelled")


class Merger:
    """The merge stage of one session. Later stages may read its attributes, which include the event in hand."""

    def __init__(self, session: str) -> None:
        self.info = SessionInfo(session)
        self.activity = Activity()
        self.blocking = Blocking(self.info)
        self.spend = Spend()
        self.now = 0.0
        """When the event in hand happened, in seconds since 1970."""
        self._pairing = Pairing()
        self._lateness = Lateness()
        self._nested = NestedCalls()
        self._turns = Turns()
        self._rules = Rules()
        self._last_compaction = ("", -1)
        """Its origin, and the step that it followed."""

    @property
    def steps(self) -> int:
        """The calls so far, sealed or not."""
        return self._pairing.joining.calls

    @property
    def model(self) -> str | None:
        """The one that answered most often, or else the one that the harness names."""
        return self.spend.model or self.info.named_model

    @property
    def cwd(self) -> str | None:
        """The folder against which the paths in calls are resolved."""
        return self._pairing.cwd

    @property
    def has_several_origins(self) -> bool:
        """Its calls are told in more than one way, such as by hooks and by its log."""
        return self._pairing.joining.has_several_origins

    @property
    def open_calls(self) -> list[Exchange]:
        """The last calls, which the later stages have yet to see."""
        return self._pairing.open

    @property
    def unanswered_calls(self) -> list[Exchange]:
        """The open calls that still wait for a result."""
        return self._pairing.unanswered()

    def push(self, event: events.Event) -> list[Exchange | Item]:
        """Takes the next event, and returns the items that it has brought about. The last is a `Status`."""
        event = _with_true_role(event)
        self.now = event.happened
        self.info.on_event(event)
        self._lateness.ends_hole(event)
        if self._lateness.is_late(event):
            return self._late(event)
        was_heard = self.activity.on_event(event)
        is_behind = self._pairing.joining.is_behind(event.origin) and not (was_heard and _is_typed_at_a_hook(event))
        return [
            *self._spending_in(event),
            *self._news_in(event, is_behind, is_latest=was_heard and not is_behind),
            *self._blocks_in(event, was_heard),
            items.Status(self.activity.state, self.steps, was_heard),
        ]

    def on_hold(self) -> None:
        """The event in hand shows that the agent is quiet because we hold it."""
        self.activity.on_hold(self.now)

    def seal(self) -> list[Exchange]:
        """Gives up on the results that are still missing, as at the end of a log."""
        self._nested.reset()
        return self._pairing.seal()

    def _late(self, event: events.Event) -> list[Exchange | Item]:
        news: list[Exchange | Item] = [*self._spending_in(event)]
        if self._lateness.may_renumber:
            news.append(items.LateHistory())
        elif not is_conversation(event) and not isinstance(event, events.Usage):
            news += self._news_in(event, is_behind=True, is_latest=False)
        return [*news, items.Status(self.activity.state, self.steps, agent_was_heard=False)]

    def _spending_in(self, event: events.Event) -> Iterator[Item]:
        earlier_origin = self.spend.origin
        requests = self.spend.on_event(event)
        voids_earlier = earlier_origin not in (None, self.spend.origin)
        if requests or voids_earlier:
            yield items.SpendChanged(requests, voids_earlier)

    def _blocks_in(self, event: events.Event, was_heard: bool) -> list[Item]:
        begun = self.blocking.on_event(event, self.unanswered_calls, self.steps, was_heard)
        if self.blocking.current:
            self.activity.on_block()
        return begun

    def _news_in(self, event: events.Event, is_behind: bool, is_latest: bool) -> Iterator[Exchange | Item]:
        """`is_latest`: no other origin has told anything that came after it, by position or by the clock."""
        is_nested = self._nested.on_event(event)
        match event:
            case events.Call():
                yield from self._call(event, is_behind, is_nested)
            case events.Result():
                yield from self._result(event, is_latest)
            case events.Usage():
                yield from self._usage(event)
            case events.Message():
                yield from self._message(event, is_behind, is_latest)
            case events.Interruption():
                yield from self._interruption(is_latest)
            case events.Wait(blocked_by="permission" | "question"):
                pass  # the turn is not over, and `blocking` keeps it
            case events.Answer():
                yield items.Answered()
            case events.Wait() | events.End():
                yield from self._turn_end(event, is_behind, is_latest)
            case events.Compaction():
                yield self._compaction(event, is_behind)
            case events.Rule():
                yield self._rules.add(event)
            case events.Facts():
                yield from self._facts(event)
            case events.Receipt(state="blocked"):
                yield event
                if event.call_id or not self._nested.is_inside:  # else the blocked call was a sub-agent's
                    yield from self._pairing.turn_away(event.call_id)
            case events.Outcome() | events.Gap():
                pass  # only `info` keeps these
            case _:
                yield event

    def _call(self, call: events.Call, is_behind: bool, is_nested: bool) -> Iterator[Exchange | Item]:
        if not is_nested:
            yield from self._pairing.on_call(call, self.spend.before(call.reply))
        if not is_behind:
            self._turns.on_call()
        yield items.CallStarted(call.call_id, is_late=is_behind)

    def _result(self, result: events.Result, is_latest: bool) -> Iterator[Exchange | Item]:
        yield from self._pairing.on_result(result)
        if is_latest and result.origin in _AS_IT_HAPPENS:
            is_our_refusal = events.MARK in (result.output or "")
            yield items.CallFinished(result.call_id, has_run=result.status not in _NOT_RUN and not is_our_refusal)

    def _usage(self, usage: events.Usage) -> Iterator[Item]:
        if usage.origin == self.spend.origin and not (usage.total or usage.aside):
            tells_calls = usage.origin in ("log", "stream") or (usage.origin == "sdk" and self.steps > 0)
            yield items.ModelRequest(usage, is_in_line=tells_calls and usage.model in (None, self.model))

    def _message(self, message: events.Message, is_behind: bool, is_latest: bool) -> Iterator[Exchange | Item]:
        size = message.size or len(message.text)
        if message.role != "user":
            if message.role == "agent" and not is_behind:
                self._turns.on_agent_text(message.text)
            after_step = self._pairing.joining.position_of(message.origin) if is_behind else self.steps
            yield items.Text(message.role, message.text, size, is_behind, after_step)
        elif (news := self._turns.on_copy(message)) is not None:
            yield from news
        elif is_latest:
            yield from self.seal()
            if self._turns.is_scripted(message):
                yield items.RepeatedPrompt()
            else:
                # Not every log marks the end of a turn, but a person's next prompt implies it.
                yield from self._turns.close()
                yield items.Prompt(message.text, size, author_of(message, self.info))

    def _interruption(self, is_latest: bool) -> Iterator[Exchange | Item]:
        if is_latest:
            yield from self.seal()
            self._turns.on_interruption()
            yield items.Interrupted()

    def _turn_end(self, event: events.Wait | events.End, is_behind: bool, is_latest: bool) -> Iterator[Exchange | Item]:
        ends_session = isinstance(event, events.End)
        # The idle timer's end is never the latest, so it seals nothing: steps must not depend on the clock.
        if ends_session and is_latest:
            yield from self.seal()
        if event.origin == "monitor" or not is_behind:
            yield from self._turns.close(event.closing if isinstance(event, events.Wait) else None)
            yield items.TurnEnded(ends_session, is_by_timer=event.origin == "monitor")

    def _compaction(self, compaction: events.Compaction, is_behind: bool) -> Item:
        if compaction.cleared is not None:
            return items.ResultsCleared(compaction.cleared)
        origin, step = self._last_compaction
        is_known = step == self.steps and origin != compaction.origin
        is_late = is_behind or is_known
        if not is_late:
            self._last_compaction = (compaction.origin, self.steps)
        return items.Compacted(compaction.tokens_after, is_late)

    def _facts(self, facts: events.Facts) -> Iterator[Item]:
        # One file must keep one name, so the folder is settled at the first call.
        if not self.steps:
            self._pairing.cwd = self._pairing.cwd or facts.cwd
        if facts.origin == "hook" and (hooks := HOOKS.get(facts.harness or "")):
            yield items.Reachable(BEFORE_A_CALL, hooks.replies.notes)
        elif facts.origin == "sdk" and facts.obeys is not None:
            yield items.Reachable(tuple(action for action in BEFORE_A_CALL if action in facts.obeys), notes=None)


def _is_typed_at_a_hook(event: events.Event) -> bool:
    """Some calls have no hook, so hooks may seem behind. A prompt that can lift a stop is judged by the clock alone."""
    return event.origin == "hook" and isinstance(event, events.Message) and event.is_by_a_person


def _with_true_role(event: events.Event) -> events.Event:
    """Some harnesses log our own nudge as a prompt, though no person typed it."""
    if isinstance(event, events.Message) and event.role == "user" and event.text.startswith(events.MARK):
        return event.model_copy(update={"role": "harness"})
    return event
