"""Commands that study finished runs, in logs or in the store."""

from stallwatch.cli.study import compare, costs, fingerprint, grep, profile, report, review

COMMANDS = (
    fingerprint.fingerprint,
    compare.compare,
    grep.grep,
    report.report,
    report.reports,
    review.review,
    profile.profile,
    costs.costs,
    costs.route,
)
