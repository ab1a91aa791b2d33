"""Matches in an export."""
