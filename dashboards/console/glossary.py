"""What the names in a record mean, for someone who has not read the manual."""

RISKS = {
    "stuck": "It goes round in a loop, or thrashes without progress.",
    "ghost_context": "Stale results fill much of its context.",
    "oversized_rules": "Rules and tool definitions take too much of the window.",
    "context_thrashing": "After a compaction it reads again what it had just dropped.",
    "duplicate_step": "It repeats a call, with the same files and the same result.",
    "tool_call_chain": "It repeats a cycle of calls without progress.",
    "dead_step": "It makes calls whose results it never uses.",
    "long_chain": "It works for long without a passing check or a commit.",
    "wrapper_workflow": "A sub-agent only passes on the result of one call.",
    "context_coupling": "Agents delegate to each other and rewrite each other's files.",
    "inconsistent_interface": "Tools of one kind take different arguments, and calls get refused.",
    "weak_tool": "It uses the shell for a job that it has a tool for.",
    "failure": "The task will fail.",
}
CONTROL = {
    "interpretability": "It says what it is doing.",
    "interruptibility": "A person can break in.",
    "correctability": "It recovers from its failures.",
    "reversibility": "Its changes can be undone.",
    "authority_handoff": "It asks when it cannot go on.",
}
BASES = {"prior": "a prior", "people": "people's labels", "model": "a model's labels", "outcomes": "outcomes"}
STEPS = {"look": "look", "run": "run", "edit": "edit", "failure": "failure", "open": "unanswered call"}
# What became of a signal, and the tone in which that is said.
SIGNALS = {
    "pending": ("on its way", "warning"),
    "delivered": ("delivered", ""),
    "obeyed": ("obeyed", "pass"),
    "ignored": ("ignored", "error"),
    "expired": ("expired undelivered", "warning"),
    "withdrawn": ("withdrawn", ""),
    "failed": ("not delivered", "error"),
    "unsupported": ("unsupported", "warning"),
    "observed": ("not sent: only observing", ""),
    "held_out": ("not sent: held out", ""),
    "capped": ("not sent: over the cap", ""),
}
