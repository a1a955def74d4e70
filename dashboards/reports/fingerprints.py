"""The report of a fingerprint model."""

from stallwatch.batch.fingerprints.model import FingerprintModel
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.reports.pages.page import Page
from stallwatch.dashboards.wording import fingerprints as wording


def fingerprints_page(model: FingerprintModel, console: str | None = None) -> str:
    return render(
        "fingerprints.html",
        Page("Fingerprints", "How these agents differ in their way of working", console),
        document=wording.document(model),
        names=[agent.config for agent in model.agents],
        distances=model.distances.jsd,
        confusion=model.validation and model.validation.confusion,
    )
