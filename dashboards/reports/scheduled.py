"""The reports of the scheduled jobs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from stallwatch.batch.formats import moment
from stallwatch.monitor.text import counted
from stallwatch.streams.store.reports import Draft

if TYPE_CHECKING:
    from stallwatch.batch.attribution.bisection.result import Bisection
    from stallwatch.batch.attribution.replayed import Replayed
    from stallwatch.batch.brief import Brief
    from stallwatch.batch.compare import Comparison
    from stallwatch.batch.fingerprints.model import FingerprintModel
    from stallwatch.batch.runs.run import Run


class HtmlReporter:
    """The jobs' `Reporter`. Most runs of a job report nothing, so each method imports its page for itself."""

    def __init__(self, console: str | None = None) -> None:
        """`console` is the address that the reports link to."""
        self._console = console

    def digest(self, brief: Brief) -> Draft:
        from stallwatch.dashboards.reports.brief import brief_page
        from stallwatch.dashboards.wording.brief import headline, message

        title = f"Brief of {moment(brief.made)}"
        summary = {
            "text": headline(brief, moment),
            "sessions": len(brief.sessions),
            "message": message(brief, moment),
        }
        return Draft(
            "digest",
            str(brief.made.timestamp()),
            title,
            summary,
            brief_page(brief, self._console),
            quotes=brief.session_ids(),
        )

    def drift(self, key: str, config: str, comparison: Comparison, after: Sequence[Run]) -> Draft:
        from stallwatch.dashboards.reports.comparison import comparison_page
        from stallwatch.dashboards.wording.comparison import conclusions

        first = after[0].record
        since = f"session {first.session}"
        if first.started:
            since += f" ({moment(first.started)})"
        opening = f"{config} has worked differently for {counted(len(after), 'run')}, since {since}."
        _on_drift, *others = conclusions(comparison)
        summary = {
            "text": " ".join([opening, *others]),
            "config": config,
            "first_session": first.session,
            **comparison.model_dump(mode="json"),
        }
        title = f"Drift in {config}"
        return Draft("drift", key, title, summary, comparison_page(title, comparison, opening, self._console))

    def fingerprints(self, model: FingerprintModel) -> Draft:
        from stallwatch.dashboards.reports.fingerprints import fingerprints_page
        from stallwatch.dashboards.wording.fingerprints import conclusion

        summary = {"text": conclusion(model), **model.model_dump(mode="json", include={"agents", "distances"})}
        return Draft("fingerprints", "latest", "Fingerprints", summary, fingerprints_page(model, self._console))

    def post_mortem(
        self, run: Run, sub_agents: Sequence[Run], replays: Mapping[str, Replayed], bisection: Bisection | None = None
    ) -> Draft:
        from stallwatch.dashboards.reports.postmortem import ending, headline, post_mortems
        from stallwatch.dashboards.reports.session import session_page

        session = run.record.session
        episodes = post_mortems(run)
        sentences = [headline(run), episodes[-1].why, episodes[-1].ended] if episodes else []
        if bisection:
            sentences.append(bisection.verdict)
        if session in replays:
            sentences.append(replays[session].verdict)
        summary = {
            "text": " ".join(sentences) or "Its alerts were marked as wrong.",
            "ending": ending(run),
            "episodes": [episode.model_dump(mode="json") for episode in episodes],
        }
        page = session_page(run, replays, sub_agents, bisection, self._console)
        quoted = {one.record.session for one in (run, *sub_agents)}
        return Draft("post-mortem", session, f"Post-mortem of {session}", summary, page, session, quotes=quoted)

    def review(self, key: str, now: float, comparison: Comparison) -> Draft:
        from stallwatch.dashboards.reports.comparison import comparison_page
        from stallwatch.dashboards.wording.comparison import conclusions

        title = f"Review of {moment(datetime.fromtimestamp(now, UTC))}"
        summary = {
            "text": " ".join(conclusions(comparison)),
            **comparison.model_dump(mode="json", exclude={"review": {"pairs"}}),
        }
        return Draft("review", key, title, summary, comparison_page(title, comparison, console=self._console))
