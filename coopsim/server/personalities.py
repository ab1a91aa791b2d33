"""The personalities that the page offers: built in, in the config, and in users' files."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from coopsim.configs.block import plain_key
from coopsim.configs.files.yaml import read_document, validate
from coopsim.configs.personality import Personality, built_in_personalities, read_personality
from coopsim.configs.study.plan import Study
from coopsim.errors import InputError
from coopsim.kinds import KINDS


def offered_personalities(
    configured: Mapping[str, Personality], folders: Iterable[Path]
) -> tuple[dict[str, Personality], list[str]]:
    """By name, with a line for each file that was left out. No policy is imported."""
    built_in = {name: read_personality(path) for name, path in built_in_personalities().items()}
    offered, problems = built_in | dict(configured), []
    for path in _yaml_files(folders):
        try:
            keys = set(map(plain_key, read_document(path).data))
            of_a_config_or_a_pack = keys & {"model", *KINDS}
            if of_a_config_or_a_pack or not keys & (Personality.model_fields.keys()):
                continue
            found = read_personality(path)
        except InputError as error:
            problems.append(f"Not offered as a personality: {error}")
            continue
        if (found.llm or {}).keys() & {"base_url", "api_key_env", "price"}:
            if found.name not in configured:
                problems.append(
                    f"Not offered: {path}, as it names a price, base_url or api_key_env. To use "
                    "it, name it in the config."
                )
        elif offered.setdefault(found.name, found).model_dump() != found.model_dump():
            problems.append(f"Not offered: {path}, as another personality is called {found.name}.")
    return offered, problems


def configured_personalities(study: Study, path: Path | None) -> dict[str, Personality]:
    """Those of any of its runs, and those that its file defines but does not use."""
    found = {}
    if path is not None:
        document = read_document(path)
        blocks = {plain_key(key): value for key, value in document.data.items()}
        for name, definition in (blocks.get("personalities") or {}).items():
            defined = validate(Personality, {**definition, "name": name}, document.fault)
            found[defined.name] = defined.found_in(document.folder)
    for cell in reversed(study.cells):
        found |= cell.config.personalities
    return found


def _yaml_files(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        for place in (folder, folder / "personalities"):
            yield from sorted(p for p in place.glob("*") if p.suffix.lower() in (".yaml", ".yml"))
