"""The Social Particle Swarm, as a Mesa model."""

from coopsim.model.swarm.model import SwarmModel

__all__ = ["SwarmModel"]
