"""The configs that ship with coopsim."""

from pathlib import Path

from coopsim.configs.block import suggest
from coopsim.configs.files.text import user_path
from coopsim.errors import InputError

FOLDER = Path(__file__).parent / "data" / "presets"


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}


def describe_preset(path: Path) -> str:
    """A preset's first line is a comment that says what it is."""
    return path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")


def find_config(name: str | Path) -> Path:
    """A user's file, or else the preset of that name."""
    path, known = user_path(str(name), Path()), presets()
    if not path.is_file() and str(name).lower() in known:
        return known[str(name).lower()]
    if not path.exists() and not path.suffix:
        beside = [file.name for file in path.parent.glob("*.yaml") if file.stem == path.name]
        raise InputError(f"{name}: no such file or preset" + suggest(str(name), [*beside, *known]))
    return path
