"""Which trigonometry a swarm moves by."""

from coopsim.compat import as_of
from coopsim.configs.models.shared import RunConfig
from coopsim.trigonometry import NATIVE, PORTABLE, Trigonometry


def trigonometry_of(config: RunConfig) -> Trigonometry:
    return as_of(config.edition, portable_if_journalled)(config)


def portable_if_journalled(config: RunConfig) -> Trigonometry:
    """A journal answers only the very trajectory that it recorded, wherever that is retraced."""
    by_policy = any(each.policy or each.distilled for each in config.personalities.values())
    return PORTABLE if by_policy or config.roles else NATIVE
