"""A folder for each harness."""
