"""Commands on why a run ended as it did: at the level of a step, of the task, and of the next action."""
