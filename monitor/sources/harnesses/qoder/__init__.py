"""Qoder CLI. Its logs and hooks follow Claude Code's, so the code in that folder reads them."""

from stallwatch.monitor.sources.harness import Harness, Hooks
from stallwatch.monitor.sources.harnesses.claude_code import hooks
from stallwatch.monitor.sources.harnesses.qoder.log import Qoder
from stallwatch.monitor.sources.replies import ReplyDialect

HARNESS = Harness(
    name="qoder",
    formats=(Qoder,),
    hooks=Hooks(
        translate=hooks.translate,
        replies=ReplyDialect(hooks.MOMENTS, hooks.reply),
        nests_subagent_calls=True,
    ),
)
