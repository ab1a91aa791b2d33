"""Learning weights from a swarm's decisions, and how far they can be trusted."""
