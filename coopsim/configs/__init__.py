"""The config schema, the readers of users' files, and the built-in data files."""
