"""The 11 defects of ProcBench (He et al., arXiv 2605.20251), each measured step by step."""

from stallwatch.monitor.scorecard.defects.context_coupling import ContextCoupling, coupling_in
from stallwatch.monitor.scorecard.defects.context_thrashing import ContextThrashing
from stallwatch.monitor.scorecard.defects.dead_step import DeadStep
from stallwatch.monitor.scorecard.defects.duplicate_step import DuplicateStep
from stallwatch.monitor.scorecard.defects.ghost_context import GhostContext
from stallwatch.monitor.scorecard.defects.inconsistent_interface import InconsistentInterface
from stallwatch.monitor.scorecard.defects.long_chain import LongChain
from stallwatch.monitor.scorecard.defects.oversized_rules import OversizedRules
from stallwatch.monitor.scorecard.defects.tool_call_chain import ToolCallChain
from stallwatch.monitor.scorecard.defects.weak_tool import WeakTool
from stallwatch.monitor.scorecard.defects.wrapper_workflow import WrapperWorkflow, wrappers_in

DETECTORS = (
    GhostContext,
    OversizedRules,
    ContextThrashing,
    DuplicateStep,
    ToolCallChain,
    DeadStep,
    LongChain,
    WrapperWorkflow,
    ContextCoupling,
    InconsistentInterface,
    WeakTool,
)
# These detectors only take notes, which are then read for the whole family.
ACROSS_AGENTS = {WrapperWorkflow.name: wrappers_in, ContextCoupling.name: coupling_in}
