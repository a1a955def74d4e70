"""All that is particular to codex."""
