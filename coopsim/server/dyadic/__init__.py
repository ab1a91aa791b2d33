"""The one-shot games in the browser."""
