"""The `controls` key: the study once as it was written, and once under each built-in variant."""

from collections.abc import Iterator, Sequence
from typing import Any

from coopsim.configs.block import plain_key, suggest
from coopsim.configs.checking import check
from coopsim.configs.controls import ORIGINAL, Control
from coopsim.configs.layering import Layered, layer
from coopsim.configs.models.shared import RunConfig
from coopsim.configs.reading import Setting, WrittenStudy
from coopsim.errors import one_line


def controls_setting(written: WrittenStudy) -> Setting | None:
    """None if the study has no controls."""
    given = [s for s in (*written.settings, *written.overrides) if s.keys[0] == "controls"]
    return given[-1] if given and given[-1].value not in (None, False, [], ()) else None


def under_controls(
    setting: Setting, layers: Sequence[Layered], configs: list[RunConfig]
) -> dict[str, list[RunConfig]]:
    """Each cell's config, by variant. A variant changes one thing, so the cost only adds up."""
    controls = _named(setting, configs[0].built_in_controls)
    if not any(config.roles for config in configs):
        raise setting.fault(
            "controls vary the prompt, and have no effect as rules decide here; add an llm "
            "block, or remove them"
        )
    variants = {ORIGINAL: configs}
    for control in controls:
        for name, changes in _shared_variants(control, configs, setting):
            variants[f"{control.name}-{name}"] = [
                check(layer([*layered.settings, *_as_settings(own, setting)]))
                for layered, own in zip(layers, changes, strict=True)
            ]
    return variants


def _named(setting: Setting, known: Sequence[Control]) -> list[Control]:
    names, value = [control.name for control in known], setting.value
    if not known:
        raise setting.fault("this model has no controls; remove the key")
    if setting.keys[1:] or not isinstance(value, str | list | tuple):
        raise setting.fault(f"must list any of {', '.join(names)}")
    wanted = [plain_key(each) for each in (value.split(",") if isinstance(value, str) else value)]
    for name in wanted:
        if name not in names:
            raise setting.fault(f"no control is called {one_line(name, 40)}" + suggest(name, names))
    return [control for control in known if control.name in wanted]


def _shared_variants(
    control: Control, configs: Sequence[RunConfig], setting: Setting
) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Each variant's name, and what it changes in each cell."""
    first, *others = (control.setting(config.model_dump(mode="json")) for config in configs)
    if any(other != first for other in others):
        raise setting.fault(
            f"the study itself varies {control.subject}, which the control {control.name} would "
            "undo; leave that control out"
        )
    try:
        each = [control.variants(config) for config in configs]
    except ValueError as error:
        raise setting.fault(f"{control.name} cannot be varied: {error}") from None
    for name in each[0]:
        if all(name in variants for variants in each):
            yield name, [variants[name] for variants in each]


def _as_settings(changes: dict[str, Any], setting: Setting) -> list[Setting]:
    return [
        Setting((key,), value, setting.document, setting.place) for key, value in changes.items()
    ]
