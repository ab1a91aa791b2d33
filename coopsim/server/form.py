"""The settings that the page may change. Names, defaults and bounds are the config schema's."""

import math
from functools import reduce
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from coopsim.configs.checking import config_from
from coopsim.configs.models.shared import RunConfig
from coopsim.errors import InputError
from coopsim.model.base import draw_seed
from coopsim.server.personalities import offered_personalities
from coopsim.server.timeline import view_of
from coopsim.server.wording import View
from coopsim.server.workspace import Workspace

MAX_ROWS = 20_000_000  # a live model holds its whole past in memory
_PAYOFFS = {"R": "Reward", "S": "Sucker’s payoff", "T": "Temptation", "P": "Punishment"}
_OWN_VALUE = "as in the config"


class Form:
    def __init__(self, workspace: Workspace, model: str) -> None:
        self._workspace, self._page = workspace, view_of(model)
        self._base = dict(workspace.settings)
        if workspace.config.llm is None:
            self._base["llm"] = None  # so that no personality's file brings in a model
        if model != workspace.config.model:  # another model borrows what all understand
            shared = self._base.keys() & {"seed", "llm", "budget"}
            self._base = {"model": model} | {key: self._base[key] for key in shared}
        self._start = (
            workspace.config if model == workspace.config.model else config_from(self._base)
        )
        self._payoffs = {
            f"payoffs.{k}": _PAYOFFS[k] for k, _ in getattr(self._start, "payoffs", ())
        }
        self._llm_controls = self._page.llm_controls if self._start.llm else {}
        keys = ("seed", *self._page.controls, *self._payoffs, *self._llm_controls)
        self.values: dict[str, Any] = {key: self._get(key) for key in keys}
        for key in self._start.named_values.keys() & self.values.keys():
            named = self._base.get(key, type(self._start).model_fields[key].default)
            self.values[key] = named if isinstance(named, str) else _OWN_VALUE
        if self.values["seed"] is None:
            self.values["seed"] = draw_seed()
        self.use_llm = self._start.llm is not None
        self.population: dict[str, Any] = dict(self._start.population)
        self.find_personalities()

    def _get(self, key: str) -> Any:
        return reduce(getattr, key.split("."), self._start)

    def find_personalities(self) -> None:
        self.offered, self.problems = offered_personalities(
            self._workspace.personalities, self._workspace.personality_folders
        )

    def set(self, key: str, value: Any) -> None:
        if key == "use_llm":
            self.use_llm = bool(value) and self._start.llm is not None
        elif (
            key == "population" and isinstance(value, dict) and value.keys() <= self.offered.keys()
        ):
            self.population = {name: str(share) for name, share in value.items()}
        elif key in self.values and isinstance(value, str | int | float):
            self.values[key] = value
        else:
            raise InputError(f"{key}: cannot be set to that from the page")

    def config(self) -> RunConfig:
        """Raises `InputError` for a wrong value."""
        values = {key: value for key, value in self.values.items() if value != _OWN_VALUE}
        settings = dict(self._base)
        if not self.use_llm:
            values = {key: value for key, value in values.items() if key not in self._llm_controls}
            settings = {"llm": None} | {
                k: v
                for k, v in settings.items()
                if k not in ("llm", "budget", *self._page.needs_llm)
            }
        for name in self.population.keys() - self.offered.keys():
            raise InputError(f"population: the file of {name} is gone or has a fault")
        chosen = {name: self.offered[name] for name in self.population}
        people = {"population": self._shares(), "personalities": chosen}
        config = config_from(settings | people | values)
        refuse_too_large(config)
        self._workspace.refuse_uncapped(config)
        # These still know the folders that their Python policies lie in.
        return config.model_copy(update={"personalities": chosen})

    def _shares(self) -> dict[str, Any]:
        """On the page any numbers are proportions, as one share is edited at a time."""
        try:
            weights = {name: float(share) for name, share in self.population.items()}
        except ValueError:
            return self.population
        total = sum(weights.values())
        if (
            min(weights.values(), default=0) < 0
            or not 0 < total < math.inf
            or abs(total - 1) < 1e-9
        ):
            return weights
        return {name: round(weight / total, 12) for name, weight in weights.items()}

    def view(self) -> View:
        llm = self._start.llm
        return {
            "llm": llm and {"name": llm.model, "scripted": llm.backend == "scripted"},
            "use_llm": self.use_llm,
            "llm_controls": self._controls(self._llm_controls if self.use_llm else {}),
            "controls": self._controls(self._page.controls),
            "payoffs": self._controls(self._payoffs),
            "seed": str(self.values["seed"]),
            "population": [[name, _shown(share)] for name, share in self.population.items()],
            "offered": [
                {"name": name, "about": each.description or "", "python": bool(each.policy)}
                for name, each in self.offered.items()
            ],
        }

    def _controls(self, hints: dict[str, str]) -> list[View]:
        return [self._control(key, hint) for key, hint in hints.items()]

    def _control(self, key: str, hint: str) -> View:
        parent, _, name = key.rpartition(".")
        block: BaseModel = self._get(parent) if parent else self._start
        field, value = type(block).model_fields[name], self.values[key]
        control: View = {"key": key, "name": name, "hint": hint, "value": _shown(value)}
        if names := self._start.named_values.get(key):
            own = [] if isinstance(self._base.get(key, ""), str) else [_OWN_VALUE]
            return control | {"kind": "choice", "choices": [*names, *own]}
        if choices := get_args(field.annotation):
            return control | {"kind": "choice", "choices": list(choices)}
        if field.annotation is bool:
            return control | {"kind": "switch", "value": bool(value)}
        return control | {
            "kind": "number",
            "min": _bound(field, "ge", "gt"),
            "max": _bound(field, "le", "lt"),
            "step": 1 if field.annotation is int else "any",
        }


def _bound(field: FieldInfo, *names: str) -> float | None:
    bounds = (getattr(rule, name, None) for rule in field.metadata for name in names)
    return next((bound for bound in bounds if bound is not None), None)


def _shown(value: Any) -> str:
    return str(value).removesuffix(".0")


def refuse_too_large(config: RunConfig) -> None:
    view_of(config.model).refuse_too_large(config, live=True)
    if (rows := config.rows_per_step * config.last_step) > MAX_ROWS:
        raise InputError(
            f"{rows:,} rows are over a live session's limit of {MAX_ROWS:,}; use coopsim run"
        )
