"""Installed fonts for the characters that Matplotlib's own lacks, such as Chinese or Japanese."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


class Fallback(NamedTuple):
    family: str
    path: str
    characters: frozenset[str]
    true_type: bool


def fit_fonts(figure: Figure) -> None:
    """Give each text the fonts that it needs."""
    for text in figure.findobj(Text):
        if fonts := _fonts_for(_lacking(text.get_text())):
            text.set_fontfamily([*text.get_fontfamily(), *(font.family for font in fonts)])


def undrawable(figure: Figure) -> str:
    """The characters that no installed font has."""
    lacking = _lacking(_all_text(figure))
    return "".join(sorted(lacking.difference(*(f.characters for f in _fonts_for(lacking)))))


def all_true_type(figure: Figure) -> bool:
    return all(font.true_type for font in _fonts_for(_lacking(_all_text(figure))))


def _all_text(figure: Figure) -> str:
    return "".join(text.get_text() for text in figure.findobj(Text))


def _lacking(text: str) -> frozenset[str]:
    if text.isascii():
        return frozenset()
    own = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return frozenset(c for c in text if not c.isspace() and not own.get_char_index(ord(c)))


@cache
def _fonts_for(characters: frozenset[str]) -> list[Fallback]:
    """The font that has the most of them, then the fonts for the rest."""
    if not characters:
        return []
    best = max(_installed(), key=lambda font: len(font.characters & characters), default=None)
    if best is None or not best.characters & characters:
        return []
    # Matplotlib lists fonts once, and so knows none that was installed later.
    if all(known.fname != best.path for known in font_manager.fontManager.ttflist):
        font_manager.fontManager.addfont(best.path)
    return [best, *_fonts_for(characters - best.characters)]


@cache
def _installed() -> list[Fallback]:
    """One file for each family, with sans-serif families first."""
    fonts: dict[str, Fallback] = {}
    for path in sorted(font_manager.findSystemFonts()):
        with suppress(OSError, RuntimeError, ValueError):  # a damaged file, or one of bitmaps
            font = FT2Font(path)
            family = font_manager.ttfFontProperty(font).name
            if family not in fonts and "lastresort" not in family.lower().replace(" ", ""):
                profile = font.get_sfnt_table("maxp")
                true_type = profile is not None and profile["version"] == (1, 0)
                characters = frozenset(map(chr, font.get_charmap()))
                fonts[family] = Fallback(family, path, characters, true_type)
    return sorted(fonts.values(), key=lambda font: "Sans" not in font.family)
