"""From layers of settings (a file, a condition, `--set`) to the config of one run."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from coopsim.configs.block import BadKey, plain_key, suggest
from coopsim.configs.files.text import user_path
from coopsim.configs.files.yaml import Document, Keys, fault, validate
from coopsim.configs.models.shared import CONFIGS, RunConfig
from coopsim.configs.packs import read_pack
from coopsim.configs.personality import Personality
from coopsim.configs.population import resolve_population
from coopsim.errors import InputError

STUDY_KEYS = ("trials", "sweep", "conditions")
BLOCKS = ("llm", "judge", "payoffs", "budget")


@dataclass(frozen=True)
class Setting:
    """A value for one dotted key, and the place in a document where it was written."""

    keys: Keys
    value: Any
    document: Document
    place: Keys

    def fault(self, message: str) -> InputError:
        return fault(self.document.where(self.place), self.keys, message)


def split_key(key: object) -> Keys:
    """The parts of a dotted key. Below the second, names are the user's and keep their spelling."""
    first, *rest = str(key).split(".")
    if rest and plain_key(first) in BLOCKS:
        rest[0] = rest[0].strip().upper() if plain_key(first) == "payoffs" else plain_key(rest[0])
    return (plain_key(first), *rest)


def settings_in(mapping: Mapping[Any, Any], document: Document, place: Keys = ()) -> list[Setting]:
    settings: dict[Keys, Setting] = {}
    for key, value in mapping.items():
        setting = Setting(split_key(key), value, document, (*place, str(key)))
        if settings.setdefault(setting.keys, setting) is not setting:
            raise setting.fault("is given twice")
    return sorted(settings.values(), key=lambda setting: _precedence(setting.keys))


def _precedence(keys: Keys) -> tuple[int, bool]:
    """Within one document a block comes before its keys, and a model before its price."""
    return len(keys), keys[-1] != "model"


def assignments(setting: Setting) -> list[tuple[Keys, Any]]:
    """A block adds to the one before it, unless it names its own backend."""
    block, value = setting.keys[0], _plain(setting.value)
    if len(setting.keys) > 1 or block not in BLOCKS or not isinstance(value, dict):
        return [(setting.keys, value)]
    inner = {split_key(f"{block}.{key}"): each for key, each in value.items()}
    if len(inner) < len(value):
        raise setting.fault("gives one of its keys twice")
    start: list[tuple[Keys, Any]] = [((block,), {})] if (block, "backend") in inner else []
    return start + sorted(inner.items(), key=lambda item: _precedence(item[0]))


def merge(settings: Sequence[Setting]) -> dict[str, Any]:
    """Later settings win."""
    merged: dict[str, Any] = {}
    by_rules = False
    for setting in settings:
        by_rules |= setting.keys == ("llm",) and setting.value is None
        for (*parents, last), value in assignments(setting):
            if parents[:1] == ["population"]:
                raise setting.fault("population is set whole, as in population={nash: 1}")
            block = merged
            for parent in parents:
                if block.get(parent) is None:
                    block[parent] = {}
                block = block[parent]
                if not isinstance(block, dict):
                    raise setting.fault(f"{parent} is not a block here, so set it whole")
            if len(parents) == 1 and last == "model" and block.get(last, value) != value:
                block.pop("price", None)  # it was the other model's
            block[last] = value
    llm = merged.get("llm")
    if by_rules and (llm is None or (isinstance(llm, dict) and "backend" not in llm)):
        merged["llm"] = None
        merged.pop("judge", None)
    return merged


def _rehearse(data: dict[str, Any], settings: Sequence[Setting]) -> None:
    """`llm.backend: scripted` over a real model scripts its judge too, so that nothing is paid."""
    source = _source(("llm", "backend"), settings)
    if len(source.keys) == 2 and plain_key(source.value) == "scripted":
        for block in (data.get("llm"), data.get("judge")):
            if isinstance(block, dict):
                block |= {"base_url": None, "api_key_env": None}
                block |= {"backend": "scripted"} if "backend" in block else {}


def _plain(value: Any) -> Any:
    """A private copy, with numpy's values as Python's."""
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(inner) for inner in value]
    return value.tolist() if hasattr(value, "tolist") else copy.copy(value)


def build_config(settings: Sequence[Setting]) -> RunConfig:
    """Read the files that the settings name, and check the whole."""
    data = {key: value for key, value in merge(settings).items() if key not in STUDY_KEYS}
    report = partial(_report, settings)
    if (model := plain_key(data.get("model"))) not in CONFIGS:
        known = {name for kind in CONFIGS.values() for name in kind.model_fields}
        for key in data.keys() - known:
            raise report((key,), "unknown key" + suggest(key, sorted(known)))
        raise report(("model",), "must be swarm or dyadic")
    kind = CONFIGS[model]
    _refuse_unknown_keys(data, model, settings)
    with _faults_of("personalities", settings) as folder:
        defined = _defined_personalities(data.get("personalities") or {}, folder, settings)
    with _faults_of("population", settings) as folder:
        population = data.get("population")
        data["population"], data["personalities"] = resolve_population(
            kind.default_population if population is None else population, defined, folder
        )
    with _faults_of("prompts", settings) as folder:
        if isinstance(prompts := data.get("prompts") or "default", str | Path):
            data["prompts"] = read_pack(kind.pack, str(prompts), folder)
    for key in ("llm", "judge"):
        name = data[key].get("model") if isinstance(data.get(key), dict) else None
        if isinstance(name, str) and name.startswith(("./", "../")):
            folder = _source((key, "model"), settings).document.folder
            data[key]["model"] = str(user_path(name, folder).resolve())
    _rehearse(data, settings)
    return validate(kind, data, report)


def _refuse_unknown_keys(data: Mapping[str, Any], model: str, settings: Sequence[Setting]) -> None:
    known = [*CONFIGS[model].model_fields, *STUDY_KEYS]
    for key in data:
        if key not in known:
            owners = [name for name, kind in CONFIGS.items() if key in kind.model_fields]
            message = f"belongs to the {owners[0]} model" if owners else "unknown key"
            raise _report(settings, (key,), message + ("" if owners else suggest(key, known)))


def _defined_personalities(
    definitions: Any, folder: Path, settings: Sequence[Setting]
) -> dict[str, Personality]:
    if not isinstance(definitions, Mapping):
        raise ValueError("must give each name its definition")
    return {
        str(name): validate(
            Personality,
            {**definition, "name": name} if isinstance(definition, Mapping) else definition,
            lambda keys, message, name=name: _report(  # type: ignore[misc]
                settings, ("personalities", str(name), *keys), message
            ),
        ).found_in(folder)
        for name, definition in definitions.items()
    }


@contextmanager
def _faults_of(key: str, settings: Sequence[Setting]) -> Iterator[Path]:
    """Yield the folder where the key's paths start, and blame the key for what goes wrong."""
    try:
        yield _source((key,), settings).document.folder
    except InputError:
        raise
    except ValueError as error:
        keys = (key, error.key) if isinstance(error, BadKey) else (key,)
        raise _report(settings, keys, str(error)) from None


def _source(keys: Keys, settings: Sequence[Setting]) -> Setting:
    """The setting that last gave these keys their value; the first one if none did."""
    for setting in reversed(settings):
        if keys[: len(setting.keys)] == setting.keys:
            return setting
    related = [setting for setting in settings if setting.keys[:1] == keys[:1]]
    return related[-1] if related else Setting(keys, None, settings[0].document, ())


def _report(settings: Sequence[Setting], keys: Keys, message: str) -> InputError:
    if not settings:
        return fault("", keys, message)
    source = _source(keys, settings)
    return fault(source.document.where((*source.place, *keys[len(source.keys) :])), keys, message)


def config_from(values: Mapping[str, Any]) -> RunConfig:
    """The config of one run, from keyword arguments or from a manifest."""
    return build_config(settings_in(values, Document(values)))
