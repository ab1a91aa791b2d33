"""A schema for each model."""
