"""Turns what a harness says, in its log, its hooks or its telemetry, into standard events."""
