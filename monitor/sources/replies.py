"""How a reply to a hook makes a harness carry out our signals. Each harness's folder has its own dialect."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from stallwatch.monitor.events import MARK, SignalAction
from stallwatch.monitor.sources.readers.base import Json

BEFORE_A_CALL: tuple[SignalAction, ...] = ("nudge", "deny", "pause", "resume", "stop")
BETWEEN_CALLS: tuple[SignalAction, ...] = ("nudge", "resume", "stop")
BLOCKING_ONLY: tuple[SignalAction, ...] = ("deny", "pause", "stop")
WORDS_ONLY: tuple[SignalAction, ...] = ("nudge", "resume")
STOP_ONLY: tuple[SignalAction, ...] = ("stop",)
"""At the end of a turn, where another hook may tell the agent to go on; and before a machine's prompt."""
PROMPT_REFUSED = f"{MARK} This session has been stopped. It takes a person's prompt, or `stallwatch resume`, to go on."


@dataclass(frozen=True)
class Orders:
    """What one reply is to carry out. Each order is given as its text for the agent."""

    nudge: str | None = None
    deny: str | None = None
    stop: str | None = None
    hold: bool = False
    """The call is denied for a pause, so a client that can wait should ask again instead."""


@dataclass(frozen=True)
class ReplyDialect:
    """Which signals a harness obeys, and the words in which it takes them."""

    moments: Mapping[str, tuple[SignalAction, ...]]
    """By hook, the signals that the harness obeys in its reply."""
    words: Callable[[Json, Orders], Json]
    """Gives the reply to a payload."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """By action, where the harness does less than the name says."""

    def accepts(self, payload: Json, drafts: Sequence[Json]) -> tuple[SignalAction, ...]:
        """The signals that the harness obeys in the reply to a payload, which has brought these drafts.

        A prompt is refused only if it is known to be a machine's. One whose author is unclear goes to the model.
        """
        if any(draft.get("author") == "machine" for draft in drafts):
            return STOP_ONLY
        return self.moments.get(hook_name(payload), ())

    def reply(self, payload: Json, orders: Orders) -> Json:
        reply = self.words(payload, orders)
        if orders.hold:
            reply["stallwatch"] = "hold"
        return reply


def hook_name(payload: Json) -> str:
    return str(payload.get("hook_event_name") or payload.get("hook"))


def hook_specific_reply(payload: Json, orders: Orders) -> Json:
    """The `hookSpecificOutput` that several harnesses understand. It carries a nudge and a denial."""
    hook = hook_name(payload)
    specific = {"additionalContext": orders.nudge} if orders.nudge else {}
    reason = orders.stop or orders.deny
    if hook == "PreToolUse" and reason:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": hook, **specific}} if specific else {}


def prompt_refusal(orders: Orders) -> Json:
    """Keeps a prompt from the model, in the words that several harnesses understand. The agent is not shown why."""
    return {"decision": "block", "reason": PROMPT_REFUSED} if orders.stop else {}


def plain_reply(_payload: Json, orders: Orders) -> Json:
    """For our own clients: a plugin and the SDK."""
    texts = {"nudge": orders.nudge, "deny": orders.deny, "stop": orders.stop}
    return {action: text for action, text in texts.items() if text}


SDK = ReplyDialect({"before": BLOCKING_ONLY, "between": (*BETWEEN_CALLS, "pause")}, plain_reply)
