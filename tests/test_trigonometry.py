import math

import numpy as np

from coopsim.trigonometry import PORTABLE


def test_it_agrees_with_the_maths_library_to_the_last_digits():
    rng = np.random.default_rng(0)
    degrees = np.concatenate([rng.uniform(0, 360, 5000), np.arange(0, 361, 22.5)])
    expected = [[f(math.radians(each)) for each in degrees] for f in (math.cos, math.sin)]
    np.testing.assert_allclose(PORTABLE.cosine_and_sine(degrees), expected, rtol=0, atol=1e-15)
    x, y = rng.normal(size=(2, 5000)) * 10.0 ** rng.integers(-3, 4, (2, 5000))
    expected = [math.degrees(math.atan2(b, a)) for a, b in zip(x, y, strict=True)]
    np.testing.assert_allclose(PORTABLE.angle(x, y), expected, rtol=1e-15)
    np.testing.assert_allclose(PORTABLE.length(x, y), list(map(math.hypot, x, y)), rtol=5e-16)


def test_the_axes_and_diagonals_are_exact():
    x, y = np.array([[0, 2, 2, 0, -2, -2, -2, 0, 2], [0, 0, 2, 2, 2, 0, -2, -2, -2]], float)
    assert PORTABLE.angle(x, y).tolist() == [0, 0, 45, 90, 135, 180, -135, -90, -45]
    cosine, sine = PORTABLE.cosine_and_sine(np.array([0.0, 90, 180, 270, 360]))
    assert (cosine.tolist(), sine.tolist()) == ([1, 0, -1, 0, 1], [0, 1, 0, -1, 0])
