"""What the names in a record mean, for someone who has not read the manual."""

from stallwatch.dashboards.wording.waits import waited
from stallwatch.monitor.detectors.registry import DETECTORS

DESCRIPTIONS = {detector.name: detector.description for detector in DETECTORS} | {"failure": "The task will fail."}
wait_in_words = waited
BASES = {"prior": "a guess", "people": "people's labels", "model": "a model's labels", "outcomes": "outcomes"}
ALERTS = {"budget": "Over budget", "integrity": "Integrity alert", "pattern": "Matches a pattern"}
MATCHES = {"prompt": "Prompt", "answer": "Agent", "call": "Call", "error": "Error", "alert": "Alert"}
STEPS = {"look": "read", "run": "run", "edit": "edit", "failure": "failure", "open": "unanswered call"}
# What became of a signal, and the tone in which that is said.
SIGNALS = {
    "pending": ("on its way", "warning"),
    "delivered": ("delivered", ""),
    "obeyed": ("obeyed", "pass"),
    "ignored": ("ignored", "error"),
    "expired": ("expired undelivered", "warning"),
    "withdrawn": ("withdrawn", ""),
    "failed": ("not delivered", "error"),
    "unsupported": ("unsupported", "warning"),
    "observed": ("not sent: only observing", ""),
    "held_out": ("not sent: held out", ""),
    "capped": ("not sent: over the cap", ""),
}
