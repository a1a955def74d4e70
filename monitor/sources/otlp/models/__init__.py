"""Rebuilds sessions from the telemetry of model requests, for agents that stallwatch knows nothing else of.

The problem
-----------
A model gateway or an instrumented client sees single requests. Each has the conversation so far and the model's reply,
and mostly no word of which run it belongs to. The reply has the agent's next calls, and the next request has their
results. Requests come in any order and at any of our gateways, some are told by two libraries at once, and an agent
may drop the start of its history.

How it works
------------
1. *Read.* Each record becomes a `Report` (report.py). There is a file for each convention: gen_ai.py, litellm.py,
   openinference.py and openllmetry.py. They all leave the shapes of messages to conversation.py.
2. *Place* (placing.py). Two requests are of one conversation if they have a call in common, since providers give each
   call a random id. Each request leaves *marks* of its calls (marks.py), by which a later one finds its session. These
   *links* are kept in the journal, so no gateway needs a memory of its own.
3. *Tell* (telling.py). A request gives the events of its whole history, under ids that every other request of the
   conversation gives them too. So the steps are whole and in order whichever request comes first, and each counts once.
   To save work, a gateway leaves out what it has passed on before.
"""

from collections.abc import Iterator

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.otlp.models import gen_ai, litellm, openinference, openllmetry
from stallwatch.monitor.sources.otlp.models.report import Report
from stallwatch.monitor.sources.otlp.unread import why_unread
from stallwatch.monitor.sources.otlp.wire import Export, TelemetryRecord

# The first that fits is used. The others also set some attributes of the GenAI conventions.
_CONVENTIONS = (litellm, openinference, openllmetry, gen_ai)


def reports_in(record: TelemetryRecord, export: Export) -> Iterator[Report | UserError]:
    """What a record tells that is no harness's own. Nothing, if it is about something else than agents."""
    convention = next((convention for convention in _CONVENTIONS if convention.fits(record)), None)
    if convention:
        yield from convention.read(record, export)
    elif cause := why_unread(record):
        yield UserError(cause)
