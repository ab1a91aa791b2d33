"""What the two models share: a config, a seed, a roster, and a step that can fail safely."""

import secrets
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

import mesa
import numpy as np
import pandas as pd

from coopsim.agents.roster import Roster
from coopsim.configs.checking import config_from
from coopsim.configs.models.shared import RunConfig
from coopsim.errors import CoopsimError, InputError
from coopsim.llm.backend import Backend
from coopsim.llm.client import Client
from coopsim.model.collector import ArrayCollector

Config = TypeVar("Config", bound=RunConfig)
Seed = int | np.random.Generator | np.random.SeedSequence | None


def draw_seed() -> int:
    return secrets.randbits(31)


def _whole_seed(seed: Seed, rng: Seed) -> Any:
    if seed is not None and rng is not None:
        raise InputError("give rng or seed, not both")
    given = rng if seed is None else seed
    if isinstance(given, np.random.Generator | np.random.BitGenerator | np.random.SeedSequence):
        return int(np.random.default_rng(given).integers(2**48))
    return draw_seed() if given is None else given


class CoopModel(mesa.Model, Generic[Config]):  # type: ignore[misc]
    """A step is observe, decide, apply. Nothing changes until every decision is in."""

    kind: ClassVar[str]
    config: Config
    datacollector: ArrayCollector

    @classmethod
    def from_config(cls, config: Config, client: Client | None = None) -> Self:
        """A model of a config that is already checked and seeded."""
        model = cls.__new__(cls)
        model._start(config, client or Client.standalone(config))
        return model

    def _start_from(self, arguments: Mapping[str, Any]) -> None:
        """Start from a constructor's keyword arguments, where None means the default."""
        settings = {k: v for k, v in arguments.items() if v is not None and v is not self}
        backend = settings.pop("backend", None)
        if not isinstance(backend, Backend | None):
            raise InputError("backend: must be a ScriptedBackend; name a real one in llm")
        if backend is not None:
            settings["llm"] = {"backend": "scripted", **dict(settings.get("llm", {}))}
        settings["seed"] = _whole_seed(settings.get("seed"), settings.pop("rng", None))
        config = config_from({"model": self.kind, **settings})
        config = config.scripted() if backend else config
        self._start(config, Client.standalone(config, backend))  # type: ignore[arg-type]

    def _start(self, config: Config, client: Client) -> None:
        super().__init__(rng=config.seed)
        self.config, self.client, self.roster = config, client, Roster(config)
        self._set_up()
        # Mesa 3.3 keeps every model alive for good through its id counter.
        getattr(mesa.Agent, "_ids", {}).pop(self, None)
        self._collect()

    def step(self) -> None:
        try:
            if len(self.agents) != self.roster.size:
                raise CoopsimError("the population is fixed: agents cannot be added or removed")
            decisions = self._decide()
        except BaseException:
            self._turn_back_the_clock()
            raise
        self._apply(decisions)
        self._collect()

    def _collect(self) -> None:
        self.datacollector.collect(self)
        self.running = self.steps < self.config.last_step

    def _turn_back_the_clock(self) -> None:
        """Mesa counts a step before it is taken, and from 3.5 schedules none after an error."""
        self.steps -= 1
        if schedule := getattr(self, "_default_schedule", None):
            self.time -= 1
            schedule.stop()
            schedule.schedule = type(schedule.schedule)(interval=1.0, start=self.time + 1)
            schedule.start()
        elif hasattr(self, "time"):
            self.time -= 1

    @property
    def calls(self) -> pd.DataFrame:
        """Every request and reply so far."""
        return self.client.journal.read()

    def _set_up(self) -> None:
        raise NotImplementedError

    def _decide(self) -> Any:
        raise NotImplementedError

    def _apply(self, decisions: Any) -> None:
        raise NotImplementedError
