"""Analyses of the one-shot games."""
