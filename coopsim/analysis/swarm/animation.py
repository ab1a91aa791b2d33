"""A swarm as a film. Frames are drawn with Pillow, which is many times faster than a figure."""

import itertools
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from PIL import Image, ImageColor, ImageDraw, ImageFont

from coopsim.analysis.report.style import STRATEGY_COLORS, STRATEGY_NAMES
from coopsim.errors import CoopsimError, InputError, one_line

COLUMNS = ("step", "x", "y", "strategy", "move_distance", "move_direction", "status")
WORLD, MARGIN, HEADER, FOOTER = 480, 16, 52, 108
SIZE = (WORLD + 2 * MARGIN, HEADER + WORLD + FOOTER)
_FINE = 2  # drawn this much larger and then reduced, for smooth edges
_INK, _FAINT, _UNREADABLE = "#1c2733", "#b8c2cc", "#E69F00"
_CHART_TOP, _CHART_HEIGHT = HEADER + WORLD + 50, 46


class _Pen:
    """Draws in the frame's own pixels."""

    def __init__(self, image: Image.Image, font: ImageFont.FreeTypeFont) -> None:
        self._draw, self._font = ImageDraw.Draw(image), font

    def text(self, x: float, y: float, text: str, anchor: str = "lm") -> None:
        self._draw.text((x * _FINE, y * _FINE), text, _INK, self._font, anchor)

    def line(self, points: Iterable[tuple[float, float]], color: str, width: int = 2) -> None:
        self._draw.line([(x * _FINE, y * _FINE) for x, y in points], color, width)

    def box(self, left: float, top: float, width: float, height: float) -> None:
        corners = [_FINE * value for value in (left, top, left + width, top + height)]
        self._draw.rectangle(corners, outline=_FAINT, width=_FINE)

    def agent(self, x: float, y: float, size: float, strategy: str, color: str) -> None:
        x, y, size = x * _FINE, y * _FINE, size * _FINE
        if strategy == "C":
            self._draw.ellipse((x - size, y - size, x + size, y + size), color)
        else:
            self._draw.regular_polygon((x, y, 1.35 * size), 3, fill=color)


def swarm_frames(
    states: Iterable[pd.DataFrame], cooperation: pd.Series, width: float, caption: str
) -> Iterator[Image.Image]:
    """A picture for each step's agent rows. `cooperation` is the run's rate, by step."""
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    font, last = ImageFont.truetype(path, 13 * _FINE), int(cooperation.index.max())
    caption = one_line(caption, 200)
    while font.getlength(caption) > WORLD * _FINE:
        caption = caption[:-2] + "…"
    times = MARGIN + WORLD * cooperation.index.to_numpy() / max(last, 1)
    curve = list(zip(times, _CHART_TOP + _CHART_HEIGHT * (1 - cooperation), strict=True))
    background = Image.new("RGB", (SIZE[0] * _FINE, SIZE[1] * _FINE), "white")
    pen = _Pen(background, font)
    pen.text(MARGIN, 16, caption)
    pen.text(MARGIN, _CHART_TOP - 11, "Cooperation rate, from 0 to 1")
    pen.box(MARGIN, HEADER, WORLD, WORLD)
    pen.box(MARGIN, _CHART_TOP, WORLD, _CHART_HEIGHT)
    for state in states:
        image, step = background.copy(), int(state["step"].iloc[0])
        pen = _Pen(image, font)
        pen.text(MARGIN, 37, f"Step {step} of {last}")
        pen.line(curve[: step + 1], STRATEGY_COLORS["C"], 3)
        _draw_agents(pen, state, width)
        yield image.reduce(_FINE)


def _draw_agents(pen: _Pen, state: pd.DataFrame, width: float) -> None:
    size = float(np.clip(45 / np.sqrt(len(state)), 1.2, 4.5))
    xs = MARGIN + WORLD * state["x"].to_numpy() / width
    ys = HEADER + WORLD * (1 - state["y"].to_numpy() / width)
    strategies = state["strategy"].to_numpy()
    unreadable = (state["status"] == "unreadable").to_numpy()
    headings = np.radians(state["move_direction"].to_numpy())
    headings[state["move_distance"].to_numpy() == 0] = np.nan
    for x, y, strategy, heading, unread in zip(
        xs, ys, strategies, headings, unreadable, strict=True
    ):
        color = STRATEGY_COLORS[strategy]
        if heading == heading:
            tip = (x + 2.6 * size * np.cos(heading), y - 2.6 * size * np.sin(heading))
            pen.line([(x, y), tip], color)
        if unread:
            pen.agent(x, y, size + 2, "C", _UNREADABLE)
        pen.agent(x, y, size, strategy, color)
    legend = HEADER + WORLD + 16
    for left, (strategy, color) in zip((6, 160), STRATEGY_COLORS.items(), strict=True):
        pen.agent(MARGIN + left, legend, 4.5, strategy, color)
        count = int((strategies == strategy).sum())
        pen.text(MARGIN + left + 11, legend, f"{count:,} {STRATEGY_NAMES[strategy]}")
    if unreadable.any():
        pen.agent(MARGIN + 300, legend, 4.5, "C", _UNREADABLE)
        pen.text(MARGIN + 311, legend, f"{unreadable.sum():,} unreadable replies")


def _palette() -> Image.Image:
    """Our colours, each fading to white. One palette for all frames keeps a GIF steady."""
    inks = [ImageColor.getrgb(c) for c in (*STRATEGY_COLORS.values(), _INK, _UNREADABLE)]
    shades = [255 + (np.array(ink) - 255) * share for ink in inks for share in np.linspace(0, 1, 8)]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.rint(shades).astype(np.uint8).tobytes())
    return palette


def write_gif(frames: Iterable[Image.Image], path: Path, fps: int) -> None:
    palette = _palette()
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    # A GIF counts in hundredths of a second, so delays vary to keep the average.
    delays = 10 * np.diff(np.rint(100 * np.arange(len(rest) + 2) / fps)).astype(int)
    duration = delays.tolist() if rest else int(delays[0])
    first.save(
        path, "GIF", save_all=True, append_images=rest, duration=duration, loop=0, optimize=False
    )


def write_mp4(frames: Iterable[Image.Image], path: Path, fps: int) -> None:
    ffmpeg = shutil.which("ffmpeg")
    if ffmpeg is None:
        raise InputError("an MP4 needs ffmpeg on PATH; install it, or write a .gif")
    frames = iter(frames)
    first = next(frames)
    command = [
        *(ffmpeg, "-y", "-loglevel", "error", "-f", "rawvideo", "-pix_fmt", "rgb24"),
        *("-s", "{}x{}".format(*first.size), "-r", str(fps), "-i", "-"),
        *("-pix_fmt", "yuv420p", "-movflags", "+faststart", "-f", "mp4", f"file:{path}"),
    ]
    with tempfile.TemporaryFile() as log:
        with (
            suppress(BrokenPipeError),  # its exit status and its log say why
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as process,
        ):
            assert process.stdin is not None
            for frame in itertools.chain([first], frames):
                process.stdin.write(frame.tobytes())
        if process.returncode:
            log.seek(0)
            raise CoopsimError(f"ffmpeg failed: {one_line(log.read().decode(errors='replace'))}")
