"""The one report of `stallwatch attribute`: what was found just now, with what was found earlier."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stallwatch.cli.common import say, write_line
from stallwatch.cli.journal import open_or_create_journal

if TYPE_CHECKING:
    from stallwatch.batch.attribution.bisection.result import Bisection, Quotes
    from stallwatch.batch.attribution.diagnosis import Diagnosis
    from stallwatch.batch.attribution.result import Attribution
    from stallwatch.settings import Settings
    from stallwatch.streams.store.replays import ReplayStore

_OF_THE_BREAK = {"broke", "last_good", "checks"}


class Report:
    """The tiers of one session. A new result takes the place of the stored one."""

    def __init__(self, settings: Settings, diagnosis: Diagnosis, target: str) -> None:
        from stallwatch.batch.attribution.bisection import private
        from stallwatch.batch.attribution.bisection.result import Bisection
        from stallwatch.batch.attribution.result import Attribution

        self._settings = settings
        self._target = target
        self.diagnosis = diagnosis
        self.attribution: Attribution | None = None
        self._quotes = private.kept(settings.snapshots, diagnosis.session)
        if settings.has_store and (body := self.store.bisection(diagnosis.session)):
            self.diagnosis = replace(diagnosis, bisection=Bisection.model_validate_json(body))
        if settings.has_store and (body := self.store.attribution(diagnosis.session)):
            self.attribution = Attribution.model_validate_json(body)

    @cached_property
    def store(self) -> ReplayStore:
        from stallwatch.streams.store.replays import ReplayStore

        return ReplayStore(open_or_create_journal(self._settings).database)

    def add_bisection(self, bisection: Bisection, quotes: Quotes) -> None:
        self.diagnosis = replace(self.diagnosis, bisection=bisection)
        self._quotes = quotes
        self.store.save_bisection(bisection.session, bisection.model_dump_json())

    def add_attribution(self, attribution: Attribution) -> None:
        self.attribution = attribution
        if attribution.has_outcomes:
            self.store.save_attribution(attribution.session, attribution.model_dump_json())

    def show(self, as_json: bool, has_bisected: bool, has_replayed: bool) -> None:
        if not as_json:
            self._print()
            return
        write_line(json.dumps(self._fields(has_bisected, has_replayed), ensure_ascii=False, separators=(",", ":")))
        for result in (self.diagnosis.bisection, self.attribution):
            for warning in result.warnings if result else ():
                say(warning)

    def write(self, html: Path | None, patch: Path | None) -> None:
        from stallwatch.streams.private_files import write_private

        if html:
            from stallwatch.batch.attribution.result import Attribution
            from stallwatch.dashboards.reports.attribution import report

            stored = self.store.attributions() if self.attribution else []
            peers = [Attribution.model_validate_json(body) for body in stored]
            write_private(html, report(self.diagnosis, self._quotes, self.attribution, peers, self._console()))
            say(f"The report is in {html}.")
        if patch and self._quotes.patch:
            write_private(patch, Path(self._quotes.patch).read_bytes())
            say(f"The patch is in {patch}.")
        elif patch:
            say("There is no patch: no bisection has found a state that is better than the start.")

    def _console(self) -> str | None:
        """Its address, if it has the session."""
        is_stored = self._settings.has_store and open_or_create_journal(self._settings).root_of(self.diagnosis.session)
        return self._settings.console_url if is_stored else None

    def _fields(self, has_bisected: bool, has_replayed: bool) -> dict[str, Any]:
        """The fields of the tier that was asked for stand at the top. The others are within, under their names."""
        fields: dict[str, Any] = {"v": 1, "session": self.diagnosis.session}
        replays = self.attribution and json.loads(self.attribution.model_dump_json())
        bisection = None
        if self.diagnosis.bisection:
            bisection = self.diagnosis.bisection.model_dump(mode="json") | self._quotes.model_dump()
        if bisection and has_bisected and not has_replayed:
            fields |= bisection | {"replayed": replays}
        else:
            fields |= (replays or {}) | {"bisection": bisection}
            if bisection and has_bisected:
                fields |= {name: bisection[name] for name in sorted(_OF_THE_BREAK)}
        return fields | {"evidence": self.diagnosis.evidence.model_dump(mode="json")}

    def _print(self) -> None:
        from stallwatch.dashboards import terminal
        from stallwatch.dashboards.terminal import attribution as views
        from stallwatch.dashboards.wording.diagnosis import next_tier, patch_commands

        replayed = self.attribution if self.attribution and self.attribution.has_outcomes else None
        terminal.show(views.report(self.diagnosis, self._quotes, replayed))
        for command in patch_commands(self._quotes):  # not wrapped, so that they can be copied
            write_line(f"{command.label}:\n  {command.text}")
        if not self.attribution and (hint := next_tier(self.diagnosis, self._target)):
            say(hint)
