"""A cluster under faults, and the checks of what it stored."""
