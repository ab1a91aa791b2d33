"""The Mesa models."""
