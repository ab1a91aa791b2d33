"""The swarm's agents: what they see, and how they decide."""
