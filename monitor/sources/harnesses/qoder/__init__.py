"""Qoder CLI. Its logs and hooks follow Claude Code's, so the code in that folder reads them."""

from stallwatch.monitor.sources.harness import COMMON_HOOKS, HOOK_TIMEOUT, Harness, Hooks, Installation, Place
from stallwatch.monitor.sources.harnesses.claude_code import hooks
from stallwatch.monitor.sources.harnesses.qoder.log import Qoder
from stallwatch.monitor.sources.replies import ReplyDialect

HARNESS = Harness(
    name="qoder",
    formats=(Qoder,),
    hooks=Hooks(
        translate=hooks.translate,
        replies=ReplyDialect(hooks.MOMENTS, hooks.reply),
        installation=Installation(
            aliases=("qoder-cli", "qodercli"),
            hooks_file=Place("QODER_CONFIG_DIR", "~/.qoder", "settings.json"),
            logs=Place("QODER_CONFIG_DIR", "~/.qoder", "projects"),
            timeouts=COMMON_HOOKS | dict.fromkeys(("PostToolUseFailure", "Notification"), HOOK_TIMEOUT),
            project_folder=".qoder",
        ),
        nests_subagent_calls=True,
    ),
)
