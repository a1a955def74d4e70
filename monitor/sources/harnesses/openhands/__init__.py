"""All that is particular to openhands."""
