"""The players of one-shot games, and how they decide."""
