"""What the browser needs to know of one model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from coopsim.errors import InputError
from coopsim.server.timeline import Timeline
from coopsim.server.wording import View


class ModelView(ABC):
    """One instance serves all tabs. Its Vue components lie in its own `web` folder, and are
    called NAME.vue, NAME-inspector.vue and NAME-guide.vue."""

    unit: ClassVar[str] = "Step"
    usual_speed: ClassVar[int] = 20
    columns: ClassVar[Sequence[str] | None] = None  # of the agent table, if it needs only some
    # The settings that the page may change, with a hint for each. Nothing else can be set from
    # the page: no address, key, model name, budget or path.
    controls: ClassVar[dict[str, str]] = {}
    llm_controls: ClassVar[dict[str, str]] = {}
    needs_llm: ClassVar[tuple[str, ...]] = ()  # keys that are dropped when rules decide
    described: ClassVar[tuple[str, ...]] = ("seed",)  # keys shown beside a saved run
    described_with_llm: ClassVar[tuple[str, ...]] = ()
    animated: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def refuse_too_large(cls, config: Any, *, live: bool) -> None: ...

    def outside_state(self) -> object:
        """Whatever the pictures depend on besides the runs. They are redrawn when it changes."""
        return None

    @abstractmethod
    def panel(self, source: Timeline, step: int, *, links: bool) -> View: ...

    @abstractmethod
    def around_panels(self, sources: Sequence[Timeline]) -> View: ...

    @abstractmethod
    def inspect(self, source: Timeline, step: int, item: int, opened: int | None) -> View | None:
        """The details of what was clicked, or None if there is no such thing."""

    def animate(self, folder: Path, path: Path) -> str:
        """Write a film of the run, and return the end of the sentence that says so."""
        raise InputError("this model has no animation")
