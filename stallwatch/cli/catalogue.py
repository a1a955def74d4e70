"""Every command: the module of `stallwatch.cli` that has it, and its line in the help."""

from importlib import import_module

import click

SECTIONS = {
    "Start here": {
        "connect": ("connect", "Add our hooks to a harness's settings."),
        "service": ("service", "Keep the monitor running in the background."),
        "brief": ("study.brief", "What needs you, what keeps failing, and what bought nothing."),
        "scan": ("scan", "Score logs. Needs no server, stores nothing."),
        "sessions": ("store", "List the stored sessions, the newest first."),
        "show": ("store", "Show a stored session: alerts, scorecard and findings."),
        "doctor": ("connect", "Test the way from each harness to the monitor."),
    },
    "Watch": {
        "run": ("run", "Run a command, such as a CI job's agent, under watch."),
        "watch": ("roles", "Run the whole monitor in one process, in this terminal."),
        "disconnect": ("connect", "Take our hooks out of a harness's settings."),
    },
    "Steer": {
        "nudge": ("control", "Tell a live agent something."),
        "pause": ("control", "Hold a live agent before its next call."),
        "resume": ("control", "Let a paused or stopped agent go on."),
        "stop": ("control", "Stop a live agent."),
        "policy": ("policy", "Try a policy on past logs, and see whether it has helped."),
    },
    "Teach": {
        "label": ("store", "Say whether an alert or a defect is really there."),
        "outcome": ("store", "Say whether a session's task passed."),
        "calibration": ("calibration", "See how well risks match labels, and teach them."),
    },
    "Study finished runs": {
        "usage": ("logs", "Tokens and cost by day, from logs or the store."),
        "grep": ("study.grep", "Find sessions whose steps match a pattern."),
        "compare": ("study.compare", "Did the agent change, and for the worse?"),
        "fingerprint": ("study.fingerprint", "Learn how agents work, and tell which one a run is."),
        "review": ("study.review", "Formal checks and a model's review of a run, or of two."),
        "profile": ("study.profile", "What kind of task a patch is; success by kind and scope."),
        "costs": ("study.costs", "What each procedure costs."),
        "route": ("study.costs", "Which config does best on which kind of task."),
        "report": ("study.report", "Write an HTML report of a session, config or period."),
        "reports": ("study.report", "List the scheduler's reports, or save one."),
    },
    "Find the cause": {
        "attribute": ("attribute.command", "Find where a session went wrong."),
        "variance": ("attribute.levels", "How replayed outcomes split between task and step."),
        "next-file": ("attribute.levels", "How well outputs predict the next file opened."),
        "judge": ("attribute.levels", "Audit an LLM judge: does hindsight move its blame?"),
    },
    "Run a fleet": {
        "gateway": ("roles", "Take events over HTTP and produce them to Kafka."),
        "worker": ("roles", "Consume events from Kafka, and write the journal."),
        "scheduler": ("roles", "Run the periodic jobs on completed sessions."),
        "dead-letters": ("dead_letters", "List the records that workers set aside, or send them again."),
        "dashboards": ("dashboards", "Set up Prometheus, Alertmanager and Grafana."),
        "demo": ("roles", "Play made-up sessions to a running monitor."),
    },
    "Look after the journal": {
        "token": ("upkeep", "Make, list and revoke tokens with scopes."),
        "delete": ("upkeep", "Delete a stored session for good."),
        "backup": ("upkeep", "Copy the journal to a file."),
        "restore": ("upkeep", "Fill a new journal from a backup."),
    },
    "Move events": {
        "convert": ("logs", "Write logs as standard events, or as ATIF."),
        "send": ("logs", "Deliver logs to a monitor, or to Kafka."),
        "schema": ("logs", "Print the JSON Schema of the standard event."),
    },
}
_COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


class Catalogue(click.Group):
    """The group of all commands, which imports only the one that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, summary = _COMMANDS[cmd_name]
        command: click.Command = getattr(import_module(f"stallwatch.cli.{module}"), cmd_name.replace("-", "_"))
        command.short_help = summary
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])
