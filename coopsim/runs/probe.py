"""A probe: one personality and the baseline meet the same fixed scenes of each model."""

import hashlib
import json
import re
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coopsim.agents.python_policy import load_policy
from coopsim.agents.roster import default_rule_notes
from coopsim.analysis.report.page import Page, section
from coopsim.analysis.report.writing import write_page
from coopsim.configs.checking import check, config_from
from coopsim.configs.files.yaml import Document, read_document
from coopsim.configs.layering import layer
from coopsim.configs.models.shared import RunConfig
from coopsim.configs.presets import find_config
from coopsim.configs.reading import STUDY_KEYS, settings_in
from coopsim.configs.study.identity import experiment
from coopsim.configs.study.plan import Study, SweepCell
from coopsim.errors import InputError
from coopsim.kinds import KINDS
from coopsim.llm.client import check_budget
from coopsim.llm.limits import Limits
from coopsim.llm.switchboard import Switchboard
from coopsim.model.preflight import check_new_run
from coopsim.runs.deciders import DECIDERS
from coopsim.runs.execute import policy_digests
from coopsim.runs.folder.loading import open_journal
from coopsim.runs.folder.manifest import (
    earlier_manifest,
    edition_of,
    locked,
    new_manifest,
    read_manifest,
    write_manifest,
)
from coopsim.runs.probe_scene import ProbeScene
from coopsim.runs.progress import Tracker, stoppable

_IGNORED = {*STUDY_KEYS, "model", "population"}
_SIDES = ("personality", "baseline")
Sides = dict[str, RunConfig]  # by model and side: dyadic-personality, dyadic-baseline, ...


def _scenes() -> dict[str, ProbeScene]:
    return {name: kind.probe() for name, kind in sorted(KINDS.items()) if kind.probe}


def plan_probe(personality: str, config: str | None, overrides: Mapping[str, Any]) -> Sides:
    """The config and the overrides may hold the keys of any model."""
    documents = [read_document(find_config(config))] if config else []
    documents.append(Document(overrides, "--set"))
    given = [s for d in documents for s in settings_in(d.data, d) if s.keys[0] not in _IGNORED]
    known = {key for kind in KINDS.values() for key in kind.schema.model_fields}
    scenes = _scenes()

    def build(model: str, population: str) -> RunConfig:
        foreign = known - KINDS[model].schema.model_fields.keys() | {*scenes[model].ignored_keys}
        defaults = {"seed": 1} | scenes[model].defaults({setting.keys[0] for setting in given})
        first, last = (
            settings_in(values, Document(values))
            for values in (defaults, {"model": model, "population": population})
        )
        return check(layer([*first, *(s for s in given if s.keys[0] not in foreign), *last]))

    (subject,) = build(next(iter(scenes)), personality).personalities.values()
    played = load_policy(subject).models if subject.policy else scenes
    sides = {}
    for model in sorted(scenes.keys() & {*played}):
        for side, population in zip(_SIDES, (personality, "unspecified"), strict=True):
            check_budget(built := build(model, population))
            sides[f"{model}-{side}"] = scenes[model].staged(built)
    if not sides:
        raise InputError(f"policy {subject.policy}: plays none of {', '.join(scenes)}")
    return sides


def as_study(sides: Sides) -> Study:
    """For pricing."""
    return Study(
        "probe", tuple(SweepCell({}, config, 1) for config in sides.values()), is_sweep=True
    )


def probe(sides: Sides, out: Path | None, progress: bool = True) -> tuple[Page, Path]:
    """Run the probe, or resume it. Returns its page and where that was written."""
    first = next(iter(sides.values()))
    name, policies = next(iter(first.population)), policy_digests(first)
    described = [policies, *map(experiment, sides.values())]
    digest = hashlib.sha256(json.dumps(described).encode()).hexdigest()[:8]
    if out is None:  # each edit of the personality gets a folder of its own
        stem = f"probe-{re.sub(r'[^A-Za-z0-9-]+', '-', name)}"
        begun = (path for path in sorted(Path("runs").glob(f"{stem}-*")) if _holds(path, sides))
        out = next(begun, Path("runs", f"{stem}-{digest}"))
    if earlier := earlier_manifest(out, "probe"):
        if not _holds(out, sides):
            raise InputError(f"{out} holds another probe; choose another --out")
        sides = {side: sides[side].under(edition_of(earlier)) for side in earlier["config"]}
    if not earlier:
        for config in sides.values():
            check_new_run(config)
    configs = {side: config.model_dump(mode="json") for side, config in sides.items()}
    edition = next(iter(sides.values())).edition
    manifest = new_manifest(
        "probe", edition, digest=digest, policy_digests=policies, config=configs
    )
    with locked(out), stoppable() as stop:
        write_manifest(out, manifest)
        decisions = _play(sides, out, stop, progress)
        write_manifest(out, manifest | {"status": "complete"})
    page = _page(name, sides, decisions)
    return page, write_page(page, out)


def _holds(folder: Path, sides: Sides) -> bool:
    """Whether this very probe was begun there, by this release or an earlier one."""
    with suppress(InputError):
        manifest = read_manifest(folder)
        if manifest["kind"] == "probe" and manifest["config"].keys() <= sides.keys():
            stored, first = manifest["config"], next(iter(manifest["config"]))
            policies = policy_digests(sides[first])
            # A probe of edition 1 has its policy's digest in its first run alone.
            holder = read_manifest(folder / first) if policies and edition_of(manifest) == 1 else {}
            return (holder or manifest).get("policy_digests", {}) == policies and all(
                experiment(config_from(stored[side])) == experiment(sides[side]) for side in stored
            )
    return False


def _play(
    sides: Sides, out: Path, stop: threading.Event, progress: bool
) -> dict[str, pd.DataFrame]:
    spent = np.zeros(2)
    for side, config in sides.items():
        with open_journal(out / side) as journal:
            spent += journal.spent(config.roles)
    budget = next(iter(sides.values())).budget
    switchboard, decisions = Switchboard(Limits(budget, int(spent[0]), float(spent[1]))), {}
    tracker, scenes = Tracker("probe", len(sides), unit="parts"), _scenes()
    tracker.spent = switchboard.limits.spent
    with closing(switchboard), tracker.shown(progress):
        for side, config in sides.items():
            scene, watch = scenes[config.model], tracker.watcher(side)
            decisions[side] = scene.play(config, out / side, switchboard, stop, watch)
            tracker.ended(side, complete=True)
    return decisions


def _page(name: str, sides: Sides, decisions: Mapping[str, pd.DataFrame]) -> Page:
    sections = []
    for model, scene in _scenes().items():
        own, baseline = (f"{model}-{side}" for side in _SIDES)
        if own not in sides:
            sections.append(section(scene.title, [f"Its policy does not play the {model} model."]))
            continue
        notes = dict.fromkeys(default_rule_notes(sides[own]) + default_rule_notes(sides[baseline]))
        found = scene.compare(name, sides[own], decisions[own], decisions[baseline])
        sections.append(section(scene.title, notes, found))
    first, second, *_ = sides.values()
    lead = f"{name} is played by {_decider(first)}, and unspecified by {_decider(second)}."
    return Page(f"Probe of {name}", sections, lead)


def _decider(config: RunConfig) -> str:
    personality = config.personalities[next(iter(config.population))]
    decider, llm = config.decider(personality), config.llm_of(personality)
    return llm.model if decider == "llm" and llm else DECIDERS[decider]
