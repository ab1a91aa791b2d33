"""The rule by which a personality plays matches."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from coopsim.configs.block import AnyCase, Block, suggest
from coopsim.configs.personality import Unit
from coopsim.games.matches import MATCH_RULES, MemoryOne


class MatchRule(Block):
    """A built-in rule by `name`, a strategy of the Axelrod library, or five probabilities of C."""

    name: Annotated[str | None, AnyCase] = None
    axelrod: str | None = None
    first: Unit | None = None
    CC: Unit | None = None
    CD: Unit | None = None
    DC: Unit | None = None
    DD: Unit | None = None

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, rule: Any) -> Any:
        return {"name": rule} if isinstance(rule, str) else rule

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if {key for key, value in self if value is not None} not in (
            {"name"},
            {"axelrod"},
            {*MemoryOne._fields},
        ):
            raise ValueError(
                "give a rule's name, {axelrod: NAME}, or all of first, CC, CD, DC and DD"
            )
        if self.name is not None and self.name not in MATCH_RULES:
            raise ValueError(f"no rule is called {self.name}" + suggest(self.name, MATCH_RULES))
        return self

    def __str__(self) -> str:
        return self.name or (f"axelrod: {self.axelrod}" if self.axelrod else "memory-one")
