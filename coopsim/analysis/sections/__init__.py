"""The sections of a report, as generators of blocks."""
