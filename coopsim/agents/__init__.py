"""Agents, and the policies that decide for them."""
