"""Analyses of the Social Particle Swarm."""
