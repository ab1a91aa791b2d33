"""Geometry on a square torus. Angles are degrees, counter-clockwise from +x."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from coopsim.games import Floats, Ints
from coopsim.trigonometry import NATIVE, Trigonometry


class Pairs(NamedTuple):
    """Each pair of neighbours once, as indices with first < second, in ascending order."""

    first: Ints
    second: Ints
    offset: Floats  # from first to second, one (x, y) row a pair
    distance: Floats


def wrap(values: Floats, period: float) -> Floats:
    """Bring values into [0, period)."""
    wrapped = np.mod(values, period)
    # A tiny negative value rounds up to the period itself.
    return np.where(wrapped >= period, 0.0, wrapped)


def offsets(origins: Floats, targets: Floats, width: float) -> Floats:
    """The shortest way from each origin to its target."""
    direct = targets - origins
    shortest: Floats = direct - width * np.rint(direct / width)
    return shortest


def angles(vectors: Floats, trigonometry: Trigonometry = NATIVE) -> Floats:
    return wrap(trigonometry.angle(vectors[..., 0], vectors[..., 1]), 360.0)


def vectors(lengths: Floats, directions: Floats, trigonometry: Trigonometry = NATIVE) -> Floats:
    cosine, sine = trigonometry.cosine_and_sine(directions)
    return np.stack([lengths * cosine, lengths * sine], axis=-1)


def neighbor_pairs(
    positions: Floats, width: float, radius: float, trigonometry: Trigonometry = NATIVE
) -> Pairs:
    """The pairs within the radius, inclusive."""
    tree = cKDTree(positions, boxsize=width, balanced_tree=False, compact_nodes=False)
    # The tree compares squares, so it may drop a pair at exactly the radius: ask for a little more.
    found = tree.query_pairs(radius * (1 + 1e-9) + width * 1e-12, output_type="ndarray")
    first, second = np.divmod(np.sort(found[:, 0] * len(positions) + found[:, 1]), len(positions))
    offset = offsets(positions.take(first, axis=0), positions.take(second, axis=0), width)
    distance = trigonometry.length(offset[:, 0], offset[:, 1])
    within = distance <= radius
    if within.all():
        return Pairs(first, second, offset, distance)
    return Pairs(first[within], second[within], offset[within], distance[within])
