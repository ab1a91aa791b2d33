"""A swarm that another program recorded: a CSV file with a row for each step and agent."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coopsim.agents.swarm.moves import STATUSES
from coopsim.configs.block import plain_key
from coopsim.configs.checking import check
from coopsim.configs.files.tables import DelimitedFile, Record, read_delimited
from coopsim.configs.files.text import MEGABYTE, note_once
from coopsim.configs.files.yaml import Document
from coopsim.configs.layering import layer, merge
from coopsim.configs.models.swarm import SwarmConfig
from coopsim.configs.models.swarm_weights import SETTINGS
from coopsim.configs.reading import STUDY_KEYS, settings_in
from coopsim.errors import InputError, one_line
from coopsim.runs.swarm.distil.lessons import DECIDED
from coopsim.runs.swarm.distil.teachers import Teacher
from coopsim.torus import offsets, vectors

_NUMBERS, _MOVE = ("step", "x", "y"), ("move_distance", "move_direction")
_NEEDED = (*_NUMBERS, "agent_id", "strategy", *_MOVE)
_OF_ONE_TEACHER = ("personality", "llm")
_ONLY_CHECKED = (*_OF_ONE_TEACHER, "decided_by")
_STRATEGIES = {"c": "C", "cooperate": "C", "d": "D", "defect": "D"}
_NOT_OF_THE_FILE = ("llm", "budget", "population", "personalities", "prompts", *STUDY_KEYS)
_MOST_ASTRAY = 0.01  # of the moves


def read_swarm_csv(path: Path, overrides: Mapping[str, Any]) -> tuple[pd.DataFrame, Teacher]:
    file = read_delimited(path, max_bytes=200 * MEGABYTE)
    records = file.records(lambda row: len({plain_key(c.text) for c in row} & {*_NEEDED}) > 1)
    if missing := [name for name in _NEEDED if name not in records[0]]:
        raise InputError(f"{path}: has no column {missing[0]}; it needs {', '.join(_NEEDED)}")
    _refuse_several_teachers(file, records)
    table = pd.DataFrame([_row(file, record) for record in records])
    _refuse_gaps(path, table)
    if unused := [name for name in records[0] if name not in {*table, *_ONLY_CHECKED}]:
        note_once(
            f"{path}: these columns are not learned from: {one_line(', '.join(unused), 200)}. "
            "A trait's column must be named as in trait_openness."
        )
    table = table.sort_values(["step", "agent_id"], ignore_index=True).assign(taught=True)
    first = table["step"] == table["step"].min()
    if "status" not in records[0] and not table.loc[first, "move_distance"].any():
        table.loc[first, "status"] = "initial"  # so that no game of the start is remembered
    teacher = _teacher(path, table, overrides)
    _refuse_other_geometry(path, table, teacher.config)
    return table, teacher


def _refuse_several_teachers(file: DelimitedFile, records: Sequence[Record]) -> None:
    for name in (name for name in _OF_ONE_TEACHER if name in records[0]):
        first = records[0][name].text
        for cell in (record[name] for record in records if record[name].text != first):
            raise file.error(
                cell,
                f"under {name} differs from the first row's, and the two would be blurred into "
                "one; give the run's folder with --personality, or delete the column",
            )


def _row(file: DelimitedFile, record: Record) -> dict[str, Any]:
    def one_of(name: str, words: Mapping[str, str]) -> str:
        if (word := record[name].text.lower()) not in words:
            known = ", ".join(dict.fromkeys(words.values()))
            raise file.error(record[name], f"under {name} is none of {known}")
        return words[word]

    def number(name: str) -> float:
        if not record[name].numeric:
            raise file.error(record[name], f"under {name} is not a number")
        return file.number(record[name])

    if (cell := record.get("decided_by")) and cell.text != "llm":
        raise file.error(cell, "in decided_by is not a language model; give the run's folder")
    row: dict[str, Any] = {name: number(name) for name in _NUMBERS}
    agent = record["agent_id"]
    row["agent_id"] = f"{file.number(agent):020.3f}" if agent.numeric else agent.text
    row["strategy"] = one_of("strategy", _STRATEGIES)
    if "status" in record:
        row["status"] = one_of("status", {status: status for status in STATUSES})
    else:
        row["status"] = "initial" if record["move_distance"].missing else "ok"
    decided = row["status"] in DECIDED
    for name in _MOVE:
        needed = decided and (name == "move_distance" or row["move_distance"] > 0)
        row[name] = number(name) if needed or not record[name].missing else 0.0
    if row["move_distance"] < 0:
        raise file.error(record["move_distance"], "is a negative distance")
    if "chosen_strategy" in record:
        row["chosen_strategy"] = one_of("chosen_strategy", _STRATEGIES) if decided else None
    for name in (name for name in record if name.startswith("trait_")):
        row[name] = number(name)
        if not 0 <= row[name] <= 1:
            raise file.error(record[name], f"in {name} must lie between 0 and 1")
    return row | {"line": agent.line}


def _refuse_gaps(path: Path, table: pd.DataFrame) -> None:
    """A missing row would hide a neighbour, or pair a decision with the wrong situation."""
    for line in table.loc[table.duplicated(["step", "agent_id"]), "line"]:
        raise InputError(f"{path}, line {line}: repeats a step and agent; give a file for each run")
    counts, agents = table["step"].value_counts().sort_index(), table["agent_id"].nunique()
    for step, count in counts[counts < agents].items():
        raise InputError(f"{path}: step {step:g} has rows for {count} of the {agents} agents")
    for step in counts.index[:-1][np.diff(counts.index) != 1]:
        raise InputError(f"{path}: step {step + 1:g} is missing")
    if len(counts) < 2:
        raise InputError(f"{path}: has one step, and so no decision whose situation is known")
    for name in (name for name in table if name.startswith("trait_")):
        changed = table[name] != table.groupby("agent_id")[name].transform("first")
        for line in table.loc[changed, "line"]:
            raise InputError(f"{path}, line {line}: {name} changes; an agent's traits are fixed")


def _teacher(path: Path, table: pd.DataFrame, overrides: Mapping[str, Any]) -> Teacher:
    settings = settings_in(overrides, Document(overrides, "--set"))
    given = merge(settings)
    if missing := [key for key in ("width", "radius") if key not in given]:
        wanted = " ".join(f"--set {key}=..." for key in missing)
        raise InputError(f"{path}: a CSV file does not hold its world's settings; add {wanted}")
    assumed = {
        "max_speed": float(table["move_distance"].max()),
        "mutation": SwarmConfig.model_fields["mutation"].default,
        "memory_length": 0,
    }
    if unsaid := [f"{key}={value:g}" for key, value in assumed.items() if key not in given]:
        note_once(f"{path}: read with {', '.join(unsaid)}; if it was run otherwise, use --set")
    agents = table.drop_duplicates("agent_id").filter(regex="^trait_")
    people = [
        {"id": place, "traits": {k.removeprefix("trait_"): v for k, v in traits.items()}}
        for place, (_, traits) in enumerate(agents.iterrows())
    ]
    of_the_file = {
        "model": "swarm",
        "n_agents": len(people),
        "steps": table["step"].nunique() - 1,
        "population": "recorded",
        "personalities": {"recorded": {"participants": people}},
        "llm": {"backend": "scripted"},  # never called: it marks the agents as prompted
    }
    first, last = (settings_in(each, Document(each)) for each in (assumed, of_the_file))
    own = [setting for setting in settings if setting.keys[0] not in _NOT_OF_THE_FILE]
    config = check(layer([*first, *own, *last]))
    assert isinstance(config, SwarmConfig)
    if config.memory_form == "impressions":
        raise InputError(f"{path}: a distilled agent cannot read memory_form: impressions")
    llm = given.get("llm")
    name = llm.get("model") if isinstance(llm, dict) else llm
    if not name:
        note_once("To label the personality with its model's name, add --set llm.model=NAME")
    known = tuple(key for key in SETTINGS if "payoffs" in given or not key.startswith("payoffs"))
    personalities = tuple(config.personalities.values())
    return Teacher(str(name or "an unnamed model")[:300], config, personalities, known)


def _refuse_other_geometry(path: Path, table: pd.DataFrame, config: SwarmConfig) -> None:
    positions, size = table[["x", "y"]].to_numpy(), config.n_agents
    distance, direction = (table[name].to_numpy()[size:] for name in _MOVE)
    expected = positions[:-size] + vectors(np.minimum(distance, config.max_speed), direction)
    missed = np.hypot(*offsets(expected, positions[size:], config.width).T)
    rounding = 0.02 * config.max_speed + config.width / 500
    if (astray := missed > rounding).sum() > math.floor(_MOST_ASTRAY * len(astray)):
        raise InputError(
            f"{path}, line {table['line'].iloc[size + astray.argmax()]}: {astray.sum():,} "
            f"positions are not the one before plus the row's own move, in degrees from +x; check "
            f"width ({config.width:g}) and max_speed ({config.max_speed:g})"
        )
