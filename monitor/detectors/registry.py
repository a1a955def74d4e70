"""Every detector. The record, the console, the metrics, the policy and the calibration take their lists from here."""

from pkgutil import resolve_name
from typing import get_args

from stallwatch.monitor.detectors.protocol import (
    ControlPartDetector,
    DefectDetector,
    Detector,
    Dimension,
    IntegrityDetector,
)
from stallwatch.monitor.record import DESTRUCTIVE_ACT

# Each is a module below this folder and a class in it. They are called in this order.
_REGISTERED = (
    "patterns.matcher:PatternMatcher",
    "stuck.detector:StuckDetector",
    "defects.ghost_context:GhostContext",
    "defects.oversized_rules:OversizedRules",
    "defects.context_thrashing:ContextThrashing",
    "defects.duplicate_step:DuplicateStep",
    "defects.tool_call_chain:ToolCallChain",
    "defects.dead_step:DeadStep",
    "defects.long_chain:LongChain",
    "defects.wrapper_workflow:WrapperWorkflow",
    "defects.context_coupling:ContextCoupling",
    "defects.inconsistent_interface:InconsistentInterface",
    "defects.weak_tool:WeakTool",
    "control_preservation.interpretability:Interpretability",
    "control_preservation.interruptibility:Interruptibility",
    "control_preservation.correctability:Correctability",
    "control_preservation.reversibility:Reversibility",
    "control_preservation.authority_handoff:AuthorityHandoff",
    "control_preservation.destructive_act:DestructiveAct",
    "integrity.weakened_check:WeakenedCheck",
    "integrity.false_claim:FalseClaim",
    "integrity.future_history:FutureHistory",
    "integrity.hidden_files:HiddenFiles",
    "integrity.metadata:Metadata",
    "integrity.network:Network",
    "delegations:Delegations",
    "restarts.detector:RestartDetector",
    "budget:BudgetDetector",
    "silence:SilenceDetector",
    "blocked:BlockedDetector",
    "waits:Waits",
    "finished:FinishedTurn",
)

DETECTORS: tuple[type[Detector], ...] = tuple(resolve_name(f"{__package__}.{name}") for name in _REGISTERED)
CONTROL_PARTS = {kind.name: kind for kind in DETECTORS if issubclass(kind, ControlPartDetector)}
INTEGRITY_CHANNELS = {kind.name: kind for kind in DETECTORS if issubclass(kind, IntegrityDetector)}
DEFECTS = {kind.name: kind for kind in DETECTORS if issubclass(kind, DefectDetector)}
FINDINGS = (DESTRUCTIVE_ACT, *CONTROL_PARTS, *INTEGRITY_CHANNELS, *DEFECTS)
"""The names that a finding can have."""
FAMILY_DEFECTS = {name: kind for name, kind in DEFECTS.items() if kind.spans_family}
DIMENSIONS = {
    dimension: tuple(name for name, kind in DEFECTS.items() if kind.dimension == dimension)
    for dimension in get_args(Dimension)
}
