"""The sections of a report on matches."""
