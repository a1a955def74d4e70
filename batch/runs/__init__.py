"""Finished sessions as the batch side sees them."""
