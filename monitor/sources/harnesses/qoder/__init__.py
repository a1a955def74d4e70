"""All that is particular to qoder."""
