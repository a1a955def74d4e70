"""Cline, on the command line and as an editor's extension.

streams/logs/containers/cline_task.py joins the two files in which the older extension keeps a task.
"""

from stallwatch.monitor.sources.harness import Harness
from stallwatch.monitor.sources.harnesses.cline.hooks import HOOKS
from stallwatch.monitor.sources.harnesses.cline.log import Cline
from stallwatch.monitor.sources.harnesses.cline.stream import ClineStream
from stallwatch.monitor.sources.harnesses.cline.task import ClineTask

HARNESS = Harness(name="cline", formats=(Cline, ClineStream, ClineTask), hooks=HOOKS)
