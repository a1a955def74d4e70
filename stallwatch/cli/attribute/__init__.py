"""Commands on why a run ended as it did: at the level of a step, of the task, and of the next action."""

from stallwatch.cli.attribute import levels, replay

COMMANDS = (replay.attribute, levels.variance, levels.next_file, levels.judge)
