"""Step-level causal attribution (He et al., arXiv 2608.22960): which step of a run mattered, found by replaying it.

`estimator.attribute` does the work, and `stored.attribute_stored` does it for a session of the journal.
Nothing is imported here, so that the parts without numpy start quickly.
"""
