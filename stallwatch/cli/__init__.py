"""The command line. Each command imports what it needs when it runs, so that starting stays quick."""

import click

from stallwatch.cli.catalogue import Catalogue


@click.group(cls=Catalogue, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="stallwatch")
def main() -> None:
    """Watches coding agents while they work, and says when one is stuck or needs you.

    \b
    Set up:    stallwatch connect claude-code
               stallwatch service install
    Just try:  stallwatch scan ~/.claude/projects
               stallwatch watch --demo
    """
