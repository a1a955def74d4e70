"""Runs the engine over logs, and sums up what it finds."""
