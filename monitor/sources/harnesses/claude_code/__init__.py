"""All that is particular to claude_code."""
