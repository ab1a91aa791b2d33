"""A file for each backend, and what they share."""
