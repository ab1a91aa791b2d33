"""Repeated and asymmetric games, as a Mesa model."""

from coopsim.model.matches.model import MatchModel

__all__ = ["MatchModel"]
