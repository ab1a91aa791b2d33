"""A run was checked by its schema alone."""

from coopsim.compat import replaces
from coopsim.configs.models.shared import RunConfig
from coopsim.model.preflight import preflight


@replaces(preflight)
def no_preflight(config: RunConfig) -> None:
    pass
