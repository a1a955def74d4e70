"""All that is particular to swe_agent."""
