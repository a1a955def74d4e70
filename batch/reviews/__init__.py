"""Formal checks of a run, joined with a model's written review. The review is opinion, and never names a cause."""
