"""All that is particular to gemini_cli."""
