"""Control preservation: whether a person could still follow the agent, and take over. Each part is a running mean."""
