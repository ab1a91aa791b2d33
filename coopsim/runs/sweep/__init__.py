"""Sweeps: their manifest, their workers and their summary."""
