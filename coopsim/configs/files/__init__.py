"""Readers of users' files: text, YAML, tables and templates."""
