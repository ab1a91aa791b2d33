"""The one-shot games' sections of a report."""
