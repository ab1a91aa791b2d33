"""Agents that play by weights learned from a language model's decisions."""
