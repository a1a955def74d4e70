"""Cursor, in the editor and on the command line."""

from stallwatch.monitor.sources.harness import Harness
from stallwatch.monitor.sources.harnesses.cursor.hooks import HOOKS
from stallwatch.monitor.sources.harnesses.cursor.stream import CursorStream
from stallwatch.monitor.sources.harnesses.cursor.transcript import CursorTranscript

HARNESS = Harness(name="cursor", formats=(CursorStream, CursorTranscript), hooks=HOOKS, shell_tool="Shell")
