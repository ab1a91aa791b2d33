"""The swarm in the browser."""
