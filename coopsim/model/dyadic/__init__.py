"""The one-shot games, as a Mesa model."""

from coopsim.model.dyadic.model import DyadicModel

__all__ = ["DyadicModel"]
