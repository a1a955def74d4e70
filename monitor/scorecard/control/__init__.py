"""Control preservation: whether a person could still follow the agent, and take over. Each part is a running mean."""

from stallwatch.monitor.scorecard.control.authority_handoff import AuthorityHandoff
from stallwatch.monitor.scorecard.control.correctability import Correctability
from stallwatch.monitor.scorecard.control.interpretability import Interpretability
from stallwatch.monitor.scorecard.control.interruptibility import Interruptibility
from stallwatch.monitor.scorecard.control.reversibility import Reversibility

DETECTORS = (Interpretability, Interruptibility, Correctability, Reversibility, AuthorityHandoff)
