"""Sessions and summaries as CSV. What is unknown is empty, and a log's text is never a formula."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING
from unicodedata import normalize

from stallwatch.batch.scanning.summary import ConfigSummary, scenario_of
from stallwatch.batch.stats import Estimate
from stallwatch.monitor.detectors.registry import CONTROL_PARTS, DEFECTS, DIMENSIONS
from stallwatch.monitor.record import Record, Tokens
from stallwatch.monitor.text import printable

if TYPE_CHECKING:  # `scan` writes CSV, and needs no database
    from stallwatch.streams.store.review_queue import Question

SESSION_COLUMNS = (
    *("v", "session", "parent", "source", "state", "started", "updated", "harness", "model", "config"),
    *("task", "scenario", "outcome", "fragile", "pb", "steps", "alert_count", "alerts", "open_alerts"),
    *DIMENSIONS,
    *CONTROL_PARTS,
    *(f"{defect}_{field}" for defect in (*DEFECTS, "stuck") for field in ("evidence", "risk", "band")),
    *(f"{kind}_tokens" for kind in Tokens.model_fields),
    *("cost_usd", "forecast", "calibration", "tags"),
    *("output_is_lower_bound", "cost_is_lower_bound"),
)
SUMMARY_COLUMNS = ("v", "config", "measure", "scenario", "value", "low", "high", "runs", "tasks")

QUEUE_COLUMNS = ("session", "target", "label", "chance", "risk", "steps", "config", "log")

Row = dict[str, object]


def sessions_csv(records: Iterable[Record]) -> str:
    return _as_csv(SESSION_COLUMNS, map(_session_row, records))


def summary_csv(configs: Iterable[ConfigSummary]) -> str:
    """A row an estimate, so that the columns do not depend on the scenarios."""
    return _as_csv(SUMMARY_COLUMNS, chain.from_iterable(map(_summary_rows, configs)))


def review_queue_csv(questions: Iterable["Question"]) -> str:
    """A person fills in the column `label`."""
    rows = (
        {
            "session": question.summary.session,
            "target": question.target,
            "chance": question.chance,
            "risk": question.defect.risk,
            "steps": question.summary.steps,
            "config": question.summary.config,
            "log": question.summary.source,
        }
        for question in questions
    )
    return _as_csv(QUEUE_COLUMNS, rows)


def _session_row(record: Record) -> Row:
    row: Row = record.model_dump(mode="json", include=set(SESSION_COLUMNS) - {"alerts", "stuck_risk"})
    row |= record.dimensions | record.control
    row |= {f"{kind}_tokens": count for kind, count in record.tokens}
    if record.tokens.output is None:
        del row["output_is_lower_bound"]
    if record.cost_usd is None:
        del row["cost_is_lower_bound"]
    for name, defect in (record.defects | {"stuck": record.stuck}).items():
        if defect.observable:  # otherwise its band, `none`, would read as healthy
            row |= {f"{name}_evidence": defect.evidence, f"{name}_risk": defect.risk, f"{name}_band": defect.band}
    return row | {
        "scenario": scenario_of(record),
        "alerts": " ".join(sorted({alert.kind for alert in record.alerts})),
        "open_alerts": " ".join(record.open_alerts),
        "tags": json.dumps(record.tags, ensure_ascii=False),
    }


def _summary_rows(config: ConfigSummary) -> Iterator[Row]:
    def row(measure: str, estimate: Estimate, scenario: str | None = None) -> Row:
        low, high = estimate.interval or (None, None)
        place = {"v": config.v, "config": config.config, "measure": measure, "scenario": scenario}
        return place | estimate.model_dump() | {"low": low, "high": high}

    overall = {name: value for name, value in config if isinstance(value, Estimate)}
    for measure, estimate in (overall | config.dimensions | config.control | config.defects).items():
        yield row(measure, estimate)
    for scenario, estimate in config.scenarios.items():
        yield row("scenario_pb", estimate, scenario)


def _as_csv(columns: tuple[str, ...], rows: Iterable[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().removesuffix("\n")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = printable(value)
    # Spreadsheets skip leading blanks, and some take the full-width signs too.
    return f"'{text}" if normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@")) else text
