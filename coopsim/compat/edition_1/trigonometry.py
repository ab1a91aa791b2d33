"""Every swarm moved by its machine's own trigonometry."""

from coopsim.agents.swarm.arithmetic import portable_if_journalled
from coopsim.compat import replaces
from coopsim.configs.models.shared import RunConfig
from coopsim.trigonometry import NATIVE, Trigonometry


@replaces(portable_if_journalled)
def always_native(config: RunConfig) -> Trigonometry:
    return NATIVE
