"""A probe: one personality and the baseline play the same games and face the same situations."""

import hashlib
import json
import re
import threading
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coopsim.agents.python_policy import load_policy
from coopsim.agents.roster import Roster, default_rule_notes
from coopsim.agents.swarm.policies import STATUSES, SwarmPolicies
from coopsim.agents.swarm.situations import MEMORY_LENGTH, NEIGHBORS, SITUATIONS, stage
from coopsim.analysis.report.page import Page, section
from coopsim.analysis.report.writing import write_page
from coopsim.analysis.statistics.differences import dyadic_blocks, swarm_blocks
from coopsim.configs.checking import STUDY_KEYS, build_config, config_from, settings_in
from coopsim.configs.files.yaml import Document, read_document
from coopsim.configs.models.shared import CONFIGS, DyadicConfig, RunConfig, SwarmConfig
from coopsim.configs.presets import find_config
from coopsim.configs.study.identity import experiment
from coopsim.configs.study.plan import PlannedRun, Study, SweepCell
from coopsim.errors import InputError
from coopsim.llm.client import Client, check_budget
from coopsim.llm.journal import Journal
from coopsim.llm.limits import Limits
from coopsim.llm.switchboard import Switchboard
from coopsim.runs.execute import execute, policy_digests
from coopsim.runs.folder.loading import load_run, open_journal
from coopsim.runs.folder.manifest import (
    JOURNAL,
    disk_faults,
    earlier_manifest,
    locked,
    new_manifest,
    write_manifest,
)
from coopsim.runs.progress import Tracker, stoppable
from coopsim.runs.terminal import DECIDERS

SUBJECTS = 40  # agents in each situation
_DEFAULTS = {"seed": 1, "repetitions": 10, "memory_length": MEMORY_LENGTH}
_IGNORED = {*STUDY_KEYS, "model", "population", "n_agents", "steps"}
_EXTRA = "(a neighbour in a probe)"
Sides = dict[str, RunConfig]  # dyadic-personality, dyadic-baseline, swarm-personality, ...


def plan_probe(personality: str, config: str | None, overrides: Mapping[str, Any]) -> Sides:
    """The config and the overrides may hold the keys of either model."""
    documents = [Document(_DEFAULTS), Document(overrides, "--set")]
    documents[1:1] = [read_document(find_config(config))] if config else []
    given = [s for d in documents for s in settings_in(d.data, d) if s.keys[0] not in _IGNORED]
    if not any(setting.keys[0] == "exact" for setting in given):
        given[:0] = settings_in({"stage": "double"}, documents[0])
    known = {key for kind in CONFIGS.values() for key in kind.model_fields}

    def build(model: str, population: str) -> RunConfig:
        foreign = known - CONFIGS[model].model_fields.keys()
        foreign |= {"payoffs"} if model == "swarm" else set()
        fixed = {"model": model, "population": population}
        own = [setting for setting in given if setting.keys[0] not in foreign]
        return build_config([*own, *settings_in(fixed, Document(fixed))])

    (subject,) = build("dyadic", personality).personalities.values()
    models = load_policy(subject).models if subject.policy else CONFIGS
    sides = {}
    for model in sorted(models):
        for side, population in (("personality", personality), ("baseline", "unspecified")):
            check_budget(built := build(model, population))
            sides[f"{model}-{side}"] = _with_extras(built) if model == "swarm" else built
    return sides


def _with_extras(config: RunConfig) -> RunConfig:
    (subject,) = config.personalities.values()
    count = len(subject.participants) or SUBJECTS
    extra = {"scripted": True, "rules": {"swarm": "always-cooperate"}}
    staged = config_from(
        config.model_dump()
        | {"n_agents": count * (1 + NEIGHBORS), "steps": len(SITUATIONS)}
        | {"population": {subject.name: 1, _EXTRA: NEIGHBORS}}
        | {"personalities": {subject.name: subject.model_dump(), _EXTRA: extra}}
    )
    return staged.model_copy(
        update={"personalities": staged.personalities | {subject.name: subject}}
    )


def as_study(sides: Sides) -> Study:
    """For pricing."""
    return Study(
        "probe", tuple(SweepCell({}, config, 1) for config in sides.values()), is_sweep=True
    )


def probe(sides: Sides, out: Path | None, progress: bool = True) -> tuple[Page, Path]:
    """Run the probe, or resume it. Returns its page and where that was written."""
    first = next(iter(sides.values()))
    name = next(iter(first.population))
    described = [[experiment(config), policy_digests(config)] for config in sides.values()]
    digest = hashlib.sha256(json.dumps(described).encode()).hexdigest()[:8]
    # Each edit of the personality gets a folder of its own.
    out = out or Path("runs", f"probe-{re.sub(r'[^A-Za-z0-9-]+', '-', name)}-{digest}")
    earlier = earlier_manifest(out, "probe")
    if earlier and earlier["digest"] != digest:
        raise InputError(f"{out} holds another probe; choose another --out")
    configs = {side: config.model_dump(mode="json") for side, config in sides.items()}
    manifest = new_manifest("probe", digest=digest, config=configs)
    with locked(out), stoppable() as stop:
        write_manifest(out, manifest)
        situations = _play(sides, out, stop, progress)
        write_manifest(out, manifest | {"status": "complete"})
    page = _page(name, sides, out, situations)
    return page, write_page(page, out)


def _play(sides: Sides, out: Path, stop: threading.Event, progress: bool) -> list[pd.DataFrame]:
    spent = np.zeros(2)
    for side, config in sides.items():
        with open_journal(out / side) as journal:
            spent += journal.spent(config.roles)
    budget = next(iter(sides.values())).budget
    switchboard, situations = Switchboard(Limits(budget, int(spent[0]), float(spent[1]))), []
    tracker = Tracker("probe", len(sides), unit="parts")
    tracker.spent = switchboard.limits.spent
    with closing(switchboard), tracker.shown(progress):
        for side, config in sides.items():
            if isinstance(config, SwarmConfig):
                with disk_faults(out):
                    (out / side).mkdir(exist_ok=True)
                with closing(Journal(out / side / JOURNAL)) as journal:
                    decisions = _face_situations(config, Client(config, journal, switchboard, stop))
                situations.append(decisions.assign(side=side.removeprefix("swarm-")))
            else:
                watch = tracker.watcher(side)
                execute(PlannedRun(side, {}, config), out / side, switchboard, stop, watch)
            tracker.ended(side, complete=True)
    return situations


def _face_situations(config: SwarmConfig, client: Client) -> pd.DataFrame:
    roster, frames = Roster(config), []
    subjects = np.flatnonzero(roster.personality != _EXTRA)
    policies = SwarmPolicies(config, roster, client)
    for situation in SITUATIONS:
        scene, bearings = stage(situation, config, roster, subjects)
        moves = policies.decide(scene)
        distance = np.minimum(moves.distance[subjects], config.max_speed)
        approach = distance * np.cos(np.radians(moves.direction[subjects] - bearings))
        columns = {
            "situation": situation,
            "agent_id": subjects + 1,
            "cooperated": moves.cooperate[subjects],
            "approach": approach if SITUATIONS[situation] else np.nan,
            "status": np.array(STATUSES)[moves.status[subjects]],
            "reasoning": None if moves.reasoning is None else moves.reasoning[subjects],
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def _page(name: str, sides: Sides, out: Path, situations: list[pd.DataFrame]) -> Page:
    sections = []
    for model, title in (("dyadic", "One-shot games"), ("swarm", "Swarm situations")):
        own, baseline = (sides.get(f"{model}-{side}") for side in ("personality", "baseline"))
        if own is None or baseline is None:
            sections.append(section(title, [f"Its policy does not play the {model} model."]))
            continue
        notes = dict.fromkeys(default_rule_notes(own) + default_rule_notes(baseline))
        if isinstance(own, DyadicConfig):
            runs = (load_run(out / f"dyadic-{side}") for side in ("personality", "baseline"))
            first, second = (run.agent_vars for run in runs)
            blocks = dyadic_blocks(name, first, second, own.payoffs.R, own.payoffs.P)
        else:
            blocks = swarm_blocks(name, pd.concat(situations, ignore_index=True))
        sections.append(section(title, notes, blocks))
    own, baseline, *_ = sides.values()
    lead = f"{name} is played by {_decider(own)}, and unspecified by {_decider(baseline)}."
    return Page(f"Probe of {name}", sections, lead)


def _decider(config: RunConfig) -> str:
    decider = config.decider(config.personalities[next(iter(config.population))])
    return config.llm.model if decider == "llm" and config.llm else DECIDERS[decider]
