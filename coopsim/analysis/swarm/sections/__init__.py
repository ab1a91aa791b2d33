"""The swarm's sections of a report."""
