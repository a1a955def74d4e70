"""The report of a fingerprint model."""

from stallwatch.batch.fingerprints.model import FingerprintModel
from stallwatch.dashboards.reports import plots
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.wording import fingerprints as wording


def fingerprints_page(model: FingerprintModel) -> str:
    names = [agent.config for agent in model.agents]
    return render(
        "fingerprints.html",
        conclusion=wording.conclusion(model),
        warnings=wording.warnings(model),
        tables=list(wording.tables(model)),
        distances=plots.matrix(names, model.distances.jsd, ".2f"),
        confusion=model.validation and plots.matrix(names, model.validation.confusion, ".0f", by_row=True),
    )
