"""The two Mesa models."""
