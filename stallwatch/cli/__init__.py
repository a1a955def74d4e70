"""The command line. Each command imports what it needs when it runs, so that starting stays quick."""

import click

from stallwatch.cli.catalogue import Catalogue


@click.group(cls=Catalogue, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="stallwatch")
def main() -> None:
    """Watches coding agents while they work, and says when one is stuck.

    \b
    Try:  stallwatch watch --demo
          stallwatch scan ~/.claude/projects
    """
