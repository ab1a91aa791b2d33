"""Jobs that only the one-shot games have."""
