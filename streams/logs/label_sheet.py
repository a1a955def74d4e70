"""Labels and outcomes from a CSV file, as events."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.record import LabelRequest
from stallwatch.monitor.sources.intake import storable
from stallwatch.monitor.text import digest
from stallwatch.streams.logs.manifest import outcome_in
from stallwatch.streams.logs.sheets import rows_of
from stallwatch.streams.store.journal import Journal

Draft = dict[str, Any]

_ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)


def read_labels(file: Path, journal: Journal) -> list[Draft]:
    """All of them, or an error. The same file gives the same events, and one saved anew wins."""
    drafts: dict[str, Draft] = {}
    for where, cells in rows_of(file, "session", ("label", "outcome")):
        try:
            for draft in _drafts(cells, journal):
                subject = digest(*(str(draft.get(name)) for name in ("session", "target", "step")))
                if drafts.setdefault(subject, draft) != draft:
                    raise UserError("an earlier line says otherwise of the same thing.")
        except UserError as error:
            raise UserError(f"{where}: {error}") from None
    # In the order of their digests: a file sorted by label would look like a burst of one answer.
    saved = file.stat().st_mtime_ns
    return [{"v": 1, "id": f"sheet:{saved}:{subject}", **drafts[subject]} for subject in sorted(drafts)]


def _drafts(cells: dict[str, str], journal: Journal) -> list[Draft]:
    answer = cells.get("label", "")
    outcome = outcome_in(cells.get("outcome", ""))
    if not (answer or outcome):
        return []
    id = storable(cells.get("session", ""))
    record = journal.record(id) or journal.record(id.removeprefix("'"))  # the queue puts one before a formula's sign
    if record is None:
        raise UserError(f"there is no session {id!r}.")
    drafts: list[Draft] = [{"session": record.session, "type": "outcome", "outcome": outcome}] if outcome else []
    if not answer:
        return drafts
    if answer.lower() not in _ANSWERS:
        raise UserError(f"the label is {answer!r}, but must be yes, no or empty.")
    given = {name: cells[name].lower() for name in ("target", "step", "chance", "source") if cells.get(name)}
    if "chance" in given:
        given["chance"] = given["chance"].replace(",", ".")
    fields = {"session": record.session, "target": "stuck", "label": _ANSWERS[answer.lower()], **given}
    try:
        label = LabelRequest.model_validate(fields, strict=False)
    except ValidationError as error:
        raise UserError(f"{first_cause(error)}.") from None
    label.check_against(record, DEFECTS)
    return [*drafts, {"type": "label", **label.model_dump()}]
