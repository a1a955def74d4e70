"""How a session ended, and who steered it, in sentences."""

from stallwatch.batch.recap.recap import Recap
from stallwatch.monitor.record import SignalState, SignalStatus
from stallwatch.monitor.text import counted, excerpt

QUOTED = 200  # characters of a signal's text

_SIGNALS = {"nudge": "a nudge", "deny": "a denial", "pause": "a pause", "resume": "a resume", "stop": "a stop"}
_FATES: dict[SignalState, str] = {
    "pending": "has not reached the agent yet",
    "delivered": "reached the agent",
    "obeyed": "the agent obeyed",
    "ignored": "the agent ignored",
    "expired": "expired before it reached the agent",
    "withdrawn": "was withdrawn before it reached the agent",
    "failed": "could not be delivered",
    "unsupported": "could not reach this agent",
    "observed": "was not sent, since stallwatch only observed",
    "held_out": "was not sent, since the session was held out for comparison",
    "capped": "was not sent, since the cap on signals was reached",
}


def ending_of(recap: Recap, is_running: bool = False) -> str:
    """A log that merely breaks off is not said to have ended."""
    sentence = _last_turn(recap, is_running)
    if recap.failed_submissions and recap.ending != "submitted":
        sentence += f" The agent had made {counted(recap.failed_submissions, 'failed attempt')} to hand in its work."
    return sentence


def _last_turn(recap: Recap, is_running: bool) -> str:
    match recap.ending:
        case "stopped":
            return f"It was stopped by {recap.ended_by}."
        case "cut_off":
            return f"The harness ended the run: {recap.ended_by}."
        case "submitted":
            return "The agent handed in its work."
        case "interrupted":
            return "Its last turn was interrupted."
        case "asked":
            return f"The agent's last words were a question: “{recap.last_words}”"
        case "answered":
            return f"The agent's last words were: “{recap.last_words}”"
        case _ if is_running:
            return "It is still running."
        case "open_call":
            return f"The log has no result for `{recap.last_words}`, and stops there."
        case _ if recap.is_closed:
            return "The session was closed, with no last words from the agent."
    return "The log stops in the middle of a turn, and does not say why."


def signal_in_words(signal: SignalStatus) -> str:
    when = f"After step {signal.step}" if signal.step else "Before the first step"
    sentence = f"{when}, {signal.sender} called for {_SIGNALS[signal.action]}, which {_FATES[signal.state]}."
    if signal.action == "nudge" and signal.text and signal.delivered:
        sentence += f" It said: “{excerpt(signal.text, QUOTED)}”"
    return sentence
