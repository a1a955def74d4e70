"""Commands that study finished runs, in logs or in the store."""

from stallwatch.cli.study import compare, fingerprint, grep, report

COMMANDS = (fingerprint.fingerprint, compare.compare, grep.grep, report.report, report.reports)
