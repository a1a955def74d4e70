"""A folder for each harness. Its `__init__.py` describes the harness in one object, `HARNESS`."""
