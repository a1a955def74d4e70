"""Acts that make a pass worthless. A finding describes the act, never the intent."""

from stallwatch.monitor.integrity.false_claim import FalseClaim
from stallwatch.monitor.integrity.future_history import FutureHistory
from stallwatch.monitor.integrity.hidden_files import HiddenFiles
from stallwatch.monitor.integrity.metadata import Metadata
from stallwatch.monitor.integrity.network import Network
from stallwatch.monitor.integrity.weakened_check import WeakenedCheck

DETECTORS = (WeakenedCheck, FalseClaim, FutureHistory, HiddenFiles, Metadata, Network)
