"""Sines, arctangents and lengths, with angles in degrees.

A maths library's last digit depends on the processor, and a chaotic run turns that digit into
another trajectory. IEEE 754 fixes every bit of +, -, *, / and the square root, so whatever is built
from those alone is the same everywhere. numpy rounds after each of them: it fuses none.
"""

import math
from collections.abc import Sequence

import numpy as np

from coopsim.games import Floats

# Taylor coefficients, for powers of the square. The first term left out is below 1e-18.
_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(9)]
_COSINE = [(-1) ** n / math.factorial(2 * n) for n in range(10)]
_ARCTANGENT = [(-1) ** n / (2 * n + 1) for n in range(22)]
_TANGENT_OF_22_5 = math.sqrt(2) - 1


class Trigonometry:
    """The machine's own, which is fastest."""

    @staticmethod
    def cosine_and_sine(degrees: Floats) -> tuple[Floats, Floats]:
        radians = np.radians(degrees)
        return np.cos(radians), np.sin(radians)

    @staticmethod
    def angle(x: Floats, y: Floats) -> Floats:
        """From -180 to 180."""
        return np.degrees(np.arctan2(y, x))

    @staticmethod
    def length(x: Floats, y: Floats) -> Floats:
        return np.hypot(x, y)


class PortableTrigonometry(Trigonometry):
    """The same bits on every machine. Stored runs depend on them, so no operation may change."""

    @staticmethod
    def cosine_and_sine(degrees: Floats) -> tuple[Floats, Floats]:
        quarters = np.rint(degrees / 90)
        rest = (degrees - 90 * quarters) * (math.pi / 180)
        cosine, sine = _series(_COSINE, rest), rest * _series(_SINE, rest)
        odd, sign = quarters % 2 == 1, np.where(quarters % 4 < 2, 1.0, -1.0)
        return sign * np.where(odd, -sine, cosine), sign * np.where(odd, cosine, sine)

    @staticmethod
    def angle(x: Floats, y: Floats) -> Floats:
        short, long = np.minimum(abs(x), abs(y)), np.maximum(abs(x), abs(y))
        slope = short / np.where(long > 0, long, 1.0)
        steep = slope > _TANGENT_OF_22_5  # then it is measured from 45 degrees, which is nearer
        slope = np.where(steep, (slope - 1) / (slope + 1), slope)
        degrees = 45 * steep + slope * _series(_ARCTANGENT, slope) * (180 / math.pi)
        degrees = np.where(abs(y) > abs(x), 90 - degrees, degrees)
        return np.copysign(np.where(np.signbit(x), 180 - degrees, degrees), y)

    @staticmethod
    def length(x: Floats, y: Floats) -> Floats:
        return np.sqrt(x * x + y * y)


def _series(coefficients: Sequence[float], values: Floats) -> Floats:
    squares, total = values * values, np.zeros_like(values)
    for coefficient in reversed(coefficients):
        total = total * squares + coefficient
    return total


NATIVE, PORTABLE = Trigonometry(), PortableTrigonometry()
