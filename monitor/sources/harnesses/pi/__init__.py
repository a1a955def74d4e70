"""Pi."""

from stallwatch.monitor.sources.harness import Harness, RunFiles
from stallwatch.monitor.sources.harnesses.pi.hooks import HOOKS
from stallwatch.monitor.sources.harnesses.pi.log import Pi, header_of

HARNESS = Harness(name="pi", formats=(Pi,), run_files=RunFiles(('type": ?"session',), header_of), hooks=HOOKS)
