"""Why a harness has ended a run before the agent was done, from its own word for the end."""

import re

from stallwatch.monitor.events import End
from stallwatch.monitor.merge.block_reasons import is_api_error
from stallwatch.monitor.text import excerpt

QUOTED = 120  # characters

# The first that fits the reason, or else the error, is the cause.
_CAUSES = {
    "it had reached its limit of steps or cost": r"LimitsExceeded",
    "it had reached its cost limit": r"exit_cost|max(?:imum)?.?budget",
    "it had reached its limit of steps": r"max(?:imum)?.?(?:turns|iteration)",
    "it had reached its time limit": r"^(?:TimeExceeded|timeout)$|exit_total_execution_time",
    "too many of its commands had timed out": r"exit_command_timeout",
    "its context was full": r"exit_context|ContextWindowExceed",
    "its replies kept having the wrong format": r"exit_format|FormatError",
    "it took the agent to be stuck": r"^stuck$|StuckInLoop|stuck in a loop",
    "the agent had given up": r"exit_forfeit",
    "it was told to": r"^(?:stopped|killed|aborted|cancell?ed|interrupted|KeyboardInterrupt)$",
}
_PATTERNS = {cause: re.compile(words, re.IGNORECASE) for cause, words in _CAUSES.items()}
_ERROR = re.compile(r"(?i)error|exception|fail")
_SALVAGED = re.compile(r"submitted \((.{1,60})\)")  # SWE-agent hands in whatever a run that it cuts off has changed


def cut_off_by(end: End) -> str | None:
    """Completes "The harness ended the run: …". None for an orderly end.

    >>> reasons = "LimitsExceeded", "submitted (exit_cost)", "submitted", "RuntimeError"
    >>> for reason in reasons:
    ...     print(cut_off_by(End(v=1, id="1", session="s", type="end", reason=reason)))
    it had reached its limit of steps or cost
    it had reached its cost limit. The harness then handed in the changes so far
    None
    there was an error (RuntimeError)
    """
    reason = excerpt(end.reason or "", QUOTED)
    salvaged = _SALVAGED.fullmatch(reason)
    cause = _cause(salvaged[1] if salvaged else reason, excerpt(end.detail or "", QUOTED))
    return f"{cause}. The harness then handed in the changes so far" if cause and salvaged else cause


def _cause(reason: str, error: str) -> str | None:
    for text in (reason, error):
        for cause, pattern in _PATTERNS.items():
            if pattern.search(text):
                return cause
    if is_api_error(reason):
        return f"the model's API had failed ({error or reason})"
    if _ERROR.search(reason):
        words = error or reason
        return "there was an error" if words == "error" else f"there was an error ({words})"
    return None
