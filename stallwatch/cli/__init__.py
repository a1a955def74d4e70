"""The command line. Each command imports what it needs when it runs, so that starting stays quick."""

import click

from stallwatch.cli import attribute, calibration, connect, control, dashboards, logs, policy, roles, scan, store, study
from stallwatch.cli.dead_letters import dead_letters


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="stallwatch")
def main() -> None:
    """Watches coding agents while they work, and says when one is stuck.

    \b
    Try:  stallwatch watch --demo
          stallwatch scan ~/.claude/projects
    """


for command in (
    roles.watch,
    roles.gateway,
    roles.worker,
    roles.scheduler,
    roles.demo,
    dead_letters,
    dashboards.dashboards,
    scan.scan,
    logs.convert,
    logs.send,
    logs.usage,
    logs.schema,
    connect.connect,
    connect.disconnect,
    connect.doctor,
    store.sessions,
    store.show,
    store.outcome,
    store.label,
    control.nudge,
    control.pause,
    control.resume,
    control.stop,
    policy.policy,
    calibration.calibration,
    *study.COMMANDS,
    *attribute.COMMANDS,
):
    main.add_command(command)
