"""All that is particular to mini_swe_agent."""
