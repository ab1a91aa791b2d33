"""What happens when replies hold no decision."""

from coopsim.errors import RunStopped, one_line


class TooManyUnreadable(RunStopped):
    """So many replies hold no decision that going on would buy an artefact."""


def quoted(reply: str) -> str:
    """A reply, as a message shows it."""
    shown = "".join(filter(str.isprintable, one_line(reply, 120)))
    return f'"{shown}"' if shown else "empty"
