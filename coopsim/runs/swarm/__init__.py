"""Jobs that only the swarm has."""
