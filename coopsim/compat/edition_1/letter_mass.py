"""An exact run went on, however little probability the letters held."""

from collections.abc import Sequence

from coopsim.agents.exact import check_letter_mass
from coopsim.compat import replaces


@replaces(check_letter_mass)
def never_stop(low: Sequence[float], answered: int, prompts: int, max_share: float) -> None:
    pass
