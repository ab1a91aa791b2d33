"""What happens when replies hold no decision."""

from coopsim.errors import RunStopped


class TooManyUnreadable(RunStopped):
    """So many replies hold no decision that going on would buy an artefact."""
